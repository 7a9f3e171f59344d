/* Short calls, each in one step: a text to its lists, or a small batch to padded matrices. The options are
 * read beforehand and no jobs are planned, since for such a call those take as long as the encoding.
 * Whatever is unusual gets None, and is left to `encode`. */
#include "python/matrices.h"

/* It borrows from the arguments that it was made of. */
typedef struct {
    PyObject *idle; /* a list of the queues that no thread is using */
    const Pretokenizer *pretokenizer;
    RowOptions options;
    Numbers *numbers;
    Py_ssize_t most_characters;
    Py_ssize_t column_count;
    struct {
        PyObject *name;
        int column;
        long long fill;
    } columns[COLUMN_COUNT];
    PyObject *empty, *int64;    /* numpy's */
    Py_ssize_t width, multiple; /* a width of -1 is that of the longest row */
    int pads_left;
} ShortCall;

/* Returns 1 and the rows, 0 if the texts are left to `encode`, or -1. */
static int encode_short(const ShortCall *call, const Utf8 *texts, size_t count, size_t size, Rows *rows) {
    Py_ssize_t idle = PyList_Size(call->idle);
    if (!idle) return 0;
    PyObject *capsule = Py_NewRef(PyList_GetItem(call->idle, idle - 1));
    Queue *queue;
    bool ok = to_queue(capsule, &queue) && PyList_SetSlice(call->idle, idle - 1, idle, NULL) == 0;
    if (ok) {
        Unlocked unlocked = unlock(size >= FEWEST_CHARACTERS_WITHOUT_GIL);
        ok = ints_reserve(&rows->ids, size / 2 + count * call->options.part_count) &&
             encode_rows(queue, call->pretokenizer, &call->options, texts, count, rows, &unlocked.watch);
        relock(&unlocked);
        if (ok && PyList_Size(call->idle) < MOST_THREADS) ok = PyList_Append(call->idle, capsule) == 0;
    }
    Py_DECREF(capsule);
    return ok ? !rows->refused.size && !rows->dropped : -1;
}

/* False, with no error set, for all but a str that has UTF-8 and fits what is `left`. */
static bool take_text(PyObject *text, Utf8 *utf8, Py_ssize_t *left) {
    if (!PyUnicode_CheckExact(text) || (*left -= PyUnicode_GetLength(text) + 1) < 0) return false;
    if (to_utf8(text, utf8)) return true;
    PyErr_Clear();
    return false;
}

/* Takes over the value, which may be NULL. */
static bool set_column(PyObject *dict, PyObject *name, PyObject *value) {
    bool ok = value && PyDict_SetItem(dict, name, value) == 0;
    Py_XDECREF(value);
    return ok;
}

static PyObject *lists_of(const ShortCall *call, const Rows *rows) {
    PyObject *dict = PyDict_New();
    for (Py_ssize_t i = 0; dict && i < call->column_count; i++) {
        PyObject *row =
            column_of_one_row((Column)call->columns[i].column, rows, &call->options, call->numbers);
        if (!set_column(dict, call->columns[i].name, row)) Py_CLEAR(dict);
    }
    return dict;
}

static PyObject *matrix_of(const ShortCall *call, Py_ssize_t number, const Rows *rows, const Layout *layout) {
    Column column = (Column)call->columns[number].column;
    Py_ssize_t count = (Py_ssize_t)layout->count, width = (Py_ssize_t)layout->width;
    PyObject *matrix = column == OFFSETS
                           ? PyObject_CallFunction(call->empty, "(nni)O", count, width, 2, call->int64)
                           : PyObject_CallFunction(call->empty, "(nn)O", count, width, call->int64);
    Py_buffer buffer;
    if (!matrix || PyObject_GetBuffer(matrix, &buffer, PyBUF_WRITABLE) < 0) {
        Py_XDECREF(matrix);
        return NULL;
    }
    matrix_fill(buffer.buf, column, column == OFFSETS ? rows->offsets.data : rows->ids.data,
                call->columns[number].fill, layout, &call->options);
    PyBuffer_Release(&buffer);
    return matrix;
}

static PyObject *matrices_of(const ShortCall *call, const Rows *rows) {
    size_t longest = 0, multiple = (size_t)call->multiple;
    for (size_t i = 0; i < rows->count; i++) {
        size_t length = row_length(&call->options, rows->shapes[i]);
        if (length > longest) longest = length;
    }
    size_t width = ((call->width < 0 ? longest : (size_t)call->width) + multiple - 1) / multiple * multiple;
    if (longest > width) return Py_NewRef(Py_None);
    Layout layout = {rows->shapes, NULL, rows->count, width, call->pads_left};
    PyObject *dict = PyDict_New();
    for (Py_ssize_t i = 0; dict && i < call->column_count; i++)
        if (!set_column(dict, call->columns[i].name, matrix_of(call, i, rows, &layout))) Py_CLEAR(dict);
    return dict;
}

static PyObject *encode_text(PyObject *capsule, PyObject *text) {
    const ShortCall *call = PyCapsule_GetPointer(capsule, "ShortCall");
    Py_ssize_t left = call->most_characters;
    Utf8 utf8;
    Rows rows = {0};
    int outcome = take_text(text, &utf8, &left) ? encode_short(call, &utf8, 1, utf8.size, &rows) : 0;
    PyObject *result = outcome > 0 ? lists_of(call, &rows) : outcome == 0 ? Py_NewRef(Py_None) : NULL;
    rows_free(&rows);
    return result ? result : failure();
}

static PyObject *encode_batch(PyObject *capsule, PyObject *tuple) {
    const ShortCall *call = PyCapsule_GetPointer(capsule, "ShortCall");
    Py_ssize_t count = PyTuple_Size(tuple), left = call->most_characters, taken = 0;
    if (count < 0) return NULL;
    if (!count || count > left) return Py_NewRef(Py_None);
    Utf8 *texts = malloc((size_t)count * sizeof *texts);
    if (!texts) return failure();
    size_t size = 0;
    while (taken < count && take_text(PyTuple_GetItem(tuple, taken), &texts[taken], &left))
        size += texts[taken++].size;
    Rows rows = {0};
    int outcome = taken == count ? encode_short(call, texts, (size_t)count, size, &rows) : 0;
    PyObject *result = outcome > 0 ? matrices_of(call, &rows) : outcome == 0 ? Py_NewRef(Py_None) : NULL;
    rows_free(&rows);
    free(texts);
    return result ? result : failure();
}

static bool read_call(ShortCall *call, PyObject *args) {
    PyObject *columns, *padding;
    if (!PyArg_ParseTuple(args, "O!O&O&O&nO!O", &PyList_Type, &call->idle, to_pretokenizer,
                          &call->pretokenizer, to_options, &call->options, to_numbers, &call->numbers,
                          &call->most_characters, &PyTuple_Type, &columns, &padding))
        return false;
    for (Py_ssize_t i = 0; i < COLUMN_COUNT && i < PyTuple_Size(columns); i++, call->column_count++) {
        if (!PyArg_ParseTuple(PyTuple_GetItem(columns, i), "UiL", &call->columns[i].name,
                              &call->columns[i].column, &call->columns[i].fill))
            return false;
        call->options.with_offsets |= call->columns[i].column == OFFSETS;
        call->options.with_word_ids |= call->columns[i].column == WORD_IDS;
    }
    return padding == Py_None || PyArg_ParseTuple(padding, "OOnnp", &call->empty, &call->int64, &call->width,
                                                  &call->multiple, &call->pads_left);
}

/* Returns `encode_text`, or with padding `encode_batch`, bound to these arguments. */
static PyObject *short_encoder(PyObject *module, PyObject *args) {
    static PyMethodDef FOR_TEXT = {"encode_text", encode_text, METH_O, NULL},
                       FOR_BATCH = {"encode_batch", encode_batch, METH_O, NULL};
    ShortCall read = {0};
    if (!read_call(&read, args)) return NULL;
    ShortCall *call = malloc(sizeof read);
    if (call) *call = read;
    PyObject *capsule = new_capsule(call, "ShortCall", args);
    PyObject *function = capsule ? PyCFunction_New(read.empty ? &FOR_BATCH : &FOR_TEXT, capsule) : NULL;
    Py_XDECREF(capsule);
    return function;
}

PyMethodDef SHORT_FUNCTIONS[] = {
    {"short_encoder", short_encoder, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
