/* One short text to its row. The options are read once, beforehand, and no jobs are planned: for a prompt,
 * those two would take as long as the encoding. */
#include "python/lists.h"

/* It borrows from the arguments that it was made of. */
typedef struct {
    PyObject *idle; /* a list of the queues that no thread is using */
    const Pretokenizer *pretokenizer;
    RowOptions options;
    Numbers *numbers;
    size_t column_count;
    Column columns[COLUMN_COUNT];
    PyObject *names[COLUMN_COUNT];
} Prompting;

static PyObject *new_prompting(PyObject *module, PyObject *args) {
    Prompting p = {0};
    PyObject *columns;
    if (!PyArg_ParseTuple(args, "O!O&O&O&O!", &PyList_Type, &p.idle, to_pretokenizer, &p.pretokenizer,
                          to_options, &p.options, to_numbers, &p.numbers, &PyTuple_Type, &columns))
        return NULL;
    for (; p.column_count < COLUMN_COUNT && (Py_ssize_t)p.column_count < PyTuple_Size(columns);
         p.column_count++) {
        int column;
        if (!PyArg_ParseTuple(PyTuple_GetItem(columns, (Py_ssize_t)p.column_count), "Ui",
                              &p.names[p.column_count], &column))
            return NULL;
        p.columns[p.column_count] = (Column)column;
        p.options.with_offsets |= column == OFFSETS;
        p.options.with_word_ids |= column == WORD_IDS;
    }
    Prompting *kept = malloc(sizeof p);
    if (kept) *kept = p;
    return new_capsule(kept, "Prompting", args);
}

/* No signal handler may run, as it could use the queue. */
static bool always(Watch *watch) { return true; }

static PyObject *dict_of(const Prompting *p, const Rows *rows) {
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict && i < p->column_count; i++) {
        PyObject *row = column_of_one_row(p->columns[i], rows, &p->options, p->numbers);
        if (!row || PyDict_SetItem(dict, p->names[i], row) < 0) Py_CLEAR(dict);
        Py_XDECREF(row);
    }
    return dict;
}

/* The GIL is held throughout, so an idle queue can be used where it lies. */
static PyObject *encode_prompt(PyObject *capsule, PyObject *text) {
    const Prompting *p = PyCapsule_GetPointer(capsule, "Prompting");
    Py_ssize_t length = p ? PyUnicode_GetLength(text) : -1;
    if (length < 0) return NULL;
    if (length >= FEWEST_CHARACTERS_WITHOUT_GIL) return Py_NewRef(Py_None);
    Utf8 utf8;
    if (!to_utf8(text, &utf8)) return NULL;
    Py_ssize_t idle = PyList_Size(p->idle);
    if (!idle) return Py_NewRef(Py_None);
    Queue *queue;
    if (!to_queue(PyList_GetItem(p->idle, idle - 1), &queue)) return NULL;

    Rows rows = {0};
    Watch watch = {always, 0};
    PyObject *result = NULL;
    if (ints_reserve(&rows.ids, utf8.size) &&
        encode_rows(queue, p->pretokenizer, &p->options, &utf8, 1, &rows, &watch))
        result = rows.refused.size || rows.dropped ? Py_NewRef(Py_None) : dict_of(p, &rows);
    rows_free(&rows);
    return result ? result : failure();
}

/* Returns `encode_prompt`, bound to these arguments. */
static PyObject *prompt_encoder(PyObject *module, PyObject *args) {
    static PyMethodDef definition = {"encode_prompt", encode_prompt, METH_O, NULL};
    PyObject *capsule = new_prompting(module, args);
    PyObject *function = capsule ? PyCFunction_New(&definition, capsule) : NULL;
    Py_XDECREF(capsule);
    return function;
}

PyMethodDef PROMPT_FUNCTIONS[] = {
    {"prompt_encoder", prompt_encoder, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
