/* The functions that count a text's tokens, and cut it into chunks. */
#include "chunk/meter.h"
#include "chunk/pack.h"
#include "python/binding.h"

enum { FEWEST_BYTES_WITHOUT_GIL = 2048 };

/* Takes a queue, a pretokenizer and `split_special_tokens`. None leaves the meter without a queue. */
static int to_meter(PyObject *tuple, void *meter) {
    Meter *m = meter;
    int split = 0;
    int ok = tuple == Py_None ||
             PyArg_ParseTuple(tuple, "O&O&p", to_queue, &m->queue, to_pretokenizer, &m->pretokenizer, &split);
    m->split_special_tokens = split;
    return ok;
}

/* ---- Counting ---- */

static PyObject *list_of_counts(const size_t *counts, Py_ssize_t size) {
    PyObject *list = PyList_New(size);
    for (Py_ssize_t i = 0; list && i < size; i++) {
        PyObject *count = counts[i] == SIZE_MAX ? Py_NewRef(Py_None) : PyLong_FromSize_t(counts[i]);
        if (count) PyList_SetItem(list, i, count);
        else Py_CLEAR(list);
    }
    return list;
}

static PyObject *count_tokens(PyObject *module, PyObject *args) {
    Meter meter = {0};
    PyObject *tuple;
    if (!PyArg_ParseTuple(args, "O&O!", to_meter, &meter, &PyTuple_Type, &tuple)) return NULL;
    Py_ssize_t size = PyTuple_Size(tuple);
    Utf8 *texts = malloc(((size_t)size + 1) * sizeof *texts);
    size_t *counts = malloc(((size_t)size + 1) * sizeof *counts), bytes = 0;
    bool ok = texts && counts && meter.queue;
    for (Py_ssize_t i = 0; ok && i < size; i++)
        if ((ok = to_utf8(PyTuple_GetItem(tuple, i), &texts[i]))) bytes += texts[i].size;

    Unlocked unlocked = unlock(bytes >= FEWEST_BYTES_WITHOUT_GIL);
    meter.watch = &unlocked.watch;
    for (Py_ssize_t i = 0; ok && i < size; i++) {
        ok = meter_read(&meter, texts[i], NULL);
        counts[i] = meter.reader.refused || meter.output.dropped ? SIZE_MAX : meter.count;
    }
    relock(&unlocked);

    PyObject *list = ok ? list_of_counts(counts, size) : failure();
    meter_free(&meter, !ok);
    free(texts);
    free(counts);
    return list;
}

/* ---- Chunking ---- */

/* Measures on the core, and calls Python for a text that the core cannot take. */
typedef struct {
    Ruler ruler; /* first, so that a Ruler pointer is also this one */
    Meter meter;
    PyObject *count, *token_starts;
    Unlocked unlocked;
} Tokenizer;

static void take_gil(Tokenizer *t) {
    relock(&t->unlocked);
    t->unlocked.state = NULL;
}

static PyObject *call_with(PyObject *function, Utf8 text) {
    PyObject *string = PyUnicode_FromStringAndSize(text.bytes, (Py_ssize_t)text.size);
    PyObject *result = string ? PyObject_CallFunctionObjArgs(function, string, NULL) : NULL;
    Py_XDECREF(string);
    return result;
}

static bool count(Ruler *ruler, Utf8 text, size_t *count) {
    Tokenizer *t = (Tokenizer *)ruler;
    if (t->meter.queue && !meter_read(&t->meter, text, NULL)) return false;
    *count = t->meter.count;
    if (t->meter.queue && !t->meter.reader.refused) return true;
    take_gil(t);
    PyObject *result = call_with(t->count, text);
    if (result) *count = PyLong_AsSize_t(result);
    Py_XDECREF(result);
    return !PyErr_Occurred();
}

static bool token_starts(Ruler *ruler, Utf8 text, Ints *starts) {
    Tokenizer *t = (Tokenizer *)ruler;
    size_t held = starts->size;
    if (t->meter.queue && !meter_read(&t->meter, text, starts)) return false;
    if (t->meter.queue && !t->meter.reader.refused) return true;
    starts->size = held;
    take_gil(t);
    Array characters;
    PyObject *result = call_with(t->token_starts, text);
    bool ok = result && to_array(result, &characters);
    for (size_t i = 0, at = 0, passed = 0; ok && i < characters.count; i++) {
        for (; passed < ((const uint32_t *)characters.data)[i] && at < text.size; passed++)
            at = next_char((const uint8_t *)text.bytes, at);
        ok = ints_push(starts, (uint32_t)at);
    }
    Py_XDECREF(result);
    return ok;
}

static Py_ssize_t characters_between(const uint8_t *text, size_t from, size_t to) {
    uint32_t count = 0;
    for (size_t at = from < to ? from : to, end = from + to - at; at < end; at++)
        count += !is_continuation(text[at]);
    return from <= to ? (Py_ssize_t)count : -(Py_ssize_t)count;
}

static PyObject *list_of_chunks(PyObject *text, Prose prose, Spans spans, size_t special_count) {
    PyObject *list = PyList_New((Py_ssize_t)spans.size);
    Py_ssize_t end = 0;
    for (size_t i = 0; list && i < spans.size; i++) {
        Span span = spans.data[i];
        Py_ssize_t start = end + characters_between(prose.bytes, i ? spans.data[i - 1].end : 0, span.start);
        end = start + characters_between(prose.bytes, span.start, span.end);
        PyObject *chunk = Py_BuildValue("Nnnn", PyUnicode_Substring(text, start, end), start, end,
                                        (Py_ssize_t)(span.tokens + special_count));
        if (chunk) PyList_SetItem(list, (Py_ssize_t)i, chunk);
        else Py_CLEAR(list);
    }
    return list;
}

static PyObject *chunk(PyObject *module, PyObject *args) {
    Tokenizer t = {{count, token_starts}};
    PyObject *text, *prefix;
    Array classes, notable;
    Py_ssize_t limit, room, overlap, special_count;
    Utf8 utf8, prefix_utf8;
    if (!PyArg_ParseTuple(args, "O&OO(O&O&)U(Unnnn)", to_meter, &t.meter, &t.count, &t.token_starts, to_array,
                          &classes, to_array, &notable, &text, &prefix, &limit, &room, &overlap,
                          &special_count) ||
        !to_utf8(text, &utf8) || !to_utf8(prefix, &prefix_utf8))
        return NULL;
    Prose prose = {(const uint8_t *)utf8.bytes, utf8.size, classes.data, notable.data};
    Sizes sizes = {prefix_utf8, (size_t)limit, (size_t)room, (size_t)overlap};
    Spans spans = {0};
    t.unlocked = unlock(utf8.size >= FEWEST_BYTES_WITHOUT_GIL);
    t.meter.watch = &t.unlocked.watch;
    bool ok = pack_chunks(prose, &t.ruler, sizes, &spans);
    relock(&t.unlocked);
    meter_free(&t.meter, !ok);
    PyObject *list = ok ? list_of_chunks(text, prose, spans, (size_t)special_count) : failure();
    free(spans.data);
    return list;
}

PyMethodDef CHUNK_FUNCTIONS[] = {
    {"count_tokens", count_tokens, METH_VARARGS, NULL},
    {"chunk", chunk, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
