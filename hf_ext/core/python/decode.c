/* The decoding stage: each id stands for some bytes, which are joined. decoding.py describes the tables. */
#include "python/binding.h"

enum { IGNORED_LABEL = -100, DECODE_BLOCK = 16 };
enum { IS_SKIPPED = 1, IS_BYTE = 2 };

typedef struct {
    Strings firsts, laters;
    const uint8_t *kinds;
    uint8_t skipped; /* the kinds to leave out */
    size_t stripped; /* the most spaces to take off the start */
} Decoder;

static inline bool append_token(Bytes *text, const Strings *tokens, size_t id) {
    size_t size = string_size(*tokens, id);
    if (!bytes_reserve(text, size + DECODE_BLOCK)) return false;
    bool block_fits =
        size <= DECODE_BLOCK && tokens->bounds[id] + DECODE_BLOCK <= tokens->bounds[tokens->count];
    if (block_fits) memcpy(text->data + text->size, string_at(*tokens, id), DECODE_BLOCK);
    else memcpy(text->data + text->size, string_at(*tokens, id), size);
    text->size += size;
    return true;
}

/* If the last `count` bytes are not UTF-8 together, each of them becomes U+FFFD. */
static bool end_byte_run(Bytes *text, size_t count) {
    PyObject *run =
        PyUnicode_DecodeUTF8((const char *)text->data + text->size - count, (Py_ssize_t)count, NULL);
    Py_XDECREF(run);
    if (run) return true;
    if (!PyErr_ExceptionMatches(PyExc_UnicodeDecodeError)) return false;
    PyErr_Clear();
    for (text->size -= count; count--;)
        if (!bytes_extend(text, (const uint8_t *)"\xEF\xBF\xBD", 3)) return false;
    return true;
}

static bool join_tokens(const Decoder *d, PyObject *ids, Bytes *text) {
    const Strings *tokens = &d->firsts;
    size_t run = 0;
    for (Py_ssize_t i = 0, count = PyList_Size(ids); i < count; i++) {
        Py_ssize_t id = PyLong_AsSsize_t(PyList_GetItem(ids, i));
        if (id == IGNORED_LABEL) continue;
        if ((size_t)id >= tokens->count) {
            if (!PyErr_Occurred()) PyErr_Format(PyExc_ValueError, "id %zd is not in the vocabulary", id);
            return false;
        }
        uint8_t kind = d->kinds[id];
        if (kind & d->skipped) continue;
        if (run && !(kind & IS_BYTE) && !end_byte_run(text, run)) return false;
        run = kind & IS_BYTE ? run + 1 : 0;
        if (!append_token(text, tokens, (size_t)id)) return false;
        tokens = &d->laters;
    }
    return !run || end_byte_run(text, run);
}

static PyObject *decode_row(const Decoder *d, PyObject *ids, Bytes *text) {
    text->size = 0;
    if (!PyList_Check(ids)) return PyErr_Format(PyExc_TypeError, "a row is not a list");
    if (!bytes_reserve(text, 1) || !join_tokens(d, ids, text)) return failure();
    size_t start = 0;
    while (start < d->stripped && start < text->size && text->data[start] == ' ') start++;
    return PyUnicode_DecodeUTF8((const char *)text->data + start, (Py_ssize_t)(text->size - start),
                                "replace");
}

static PyObject *decode(PyObject *module, PyObject *args) {
    Decoder d;
    Array kinds;
    Py_ssize_t stripped;
    PyObject *rows;
    int skips;
    if (!PyArg_ParseTuple(args, "(O&O&O&n)O!p", to_strings, &d.firsts, to_strings, &d.laters, to_array,
                          &kinds, &stripped, &PyTuple_Type, &rows, &skips))
        return NULL;
    d = (Decoder){d.firsts, d.laters, kinds.data, skips ? IS_SKIPPED : 0, (size_t)stripped};
    Bytes text = {0};
    PyObject *texts = PyList_New(0);
    for (Py_ssize_t i = 0; texts && i < PyTuple_Size(rows); i++) {
        PyObject *decoded = PyErr_CheckSignals() < 0 ? NULL : decode_row(&d, PyTuple_GetItem(rows, i), &text);
        if (!decoded || PyList_Append(texts, decoded) < 0) Py_CLEAR(texts);
        Py_XDECREF(decoded);
    }
    free(text.data);
    return texts;
}

PyMethodDef DECODE_FUNCTIONS[] = {
    {"decode", decode, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
