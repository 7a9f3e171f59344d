#include "python/lists.h"

enum { ITEMS_BETWEEN_CHECKS = 1 << 20 };

Numbers *numbers_new(size_t count) {
    Numbers *numbers = calloc(1, sizeof *numbers + count * sizeof(PyObject *));
    if (numbers) numbers->count = count;
    return numbers;
}

void numbers_free(Numbers *numbers) {
    for (size_t i = 0; i < numbers->count; i++) Py_XDECREF(numbers->items[i]);
    free(numbers);
}

static PyObject *number(Numbers *numbers, uint32_t value) {
    if (value >= numbers->count) return PyLong_FromUnsignedLong(value);
    PyObject **item = &numbers->items[value];
    if (!*item && !(*item = PyLong_FromUnsignedLong(value))) return NULL;
    Py_INCREF(*item);
    return *item;
}

static PyObject *number_pair(Numbers *numbers, const uint32_t *values) {
    PyObject *pair = PyTuple_New(2);
    for (Py_ssize_t i = 0; pair && i < 2; i++) {
        PyObject *item = number(numbers, values[i]);
        if (item) PyTuple_SetItem(pair, i, item);
        else Py_CLEAR(pair);
    }
    if (pair) PyObject_GC_UnTrack(pair); /* as the collector would, on its first visit to a tuple of ints */
    return pair;
}

static bool fill_row(PyObject *row, Column column, const Rows *rows, size_t start, size_t count,
                     Numbers *numbers) {
    const uint32_t *ids = rows->ids.data, *offsets = rows->offsets.data;
    for (size_t i = 0, at = start; i < count; i++, at++) {
        if (i % ITEMS_BETWEEN_CHECKS == ITEMS_BETWEEN_CHECKS - 1 && PyErr_CheckSignals() < 0) return false;
        PyObject *item = column == IDS ? number(numbers, ids[at]) : number_pair(numbers, offsets + 2 * at);
        if (!item) return false;
        PyList_SetItem(row, (Py_ssize_t)i, item);
    }
    return true;
}

bool column_fill(PyObject *list, Column column, const Job *job, Numbers *numbers) {
    PyObject *one = column == ONES ? Py_BuildValue("[i]", 1) : NULL;
    const uint64_t *bounds = job->rows.bounds.data;
    bool ok = one || column != ONES;
    for (size_t i = job->first; ok && i < job->end; i++, bounds++) {
        Py_ssize_t count = (Py_ssize_t)(bounds[1] - bounds[0]);
        PyObject *row = one ? PySequence_Repeat(one, count) : PyList_New(count);
        if (!(ok = row != NULL)) break;
        PyObject_GC_UnTrack(row);
        PyList_SetItem(list, (Py_ssize_t)i, row);
        ok = one || fill_row(row, column, &job->rows, (size_t)bounds[0], (size_t)count, numbers);
    }
    Py_XDECREF(one);
    return ok;
}

PyObject *column_new(Py_ssize_t rows) {
    PyObject *list = PyList_New(rows);
    if (list) PyObject_GC_UnTrack(list);
    return list;
}

void column_finish(PyObject *list) {
    for (Py_ssize_t i = PyList_Size(list); i--;) PyObject_GC_Track(PyList_GetItem(list, i));
    PyObject_GC_Track(list);
}
