#include "lists.h"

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

static PyObject *row_of(Column column, const Rows *rows, size_t start, size_t end, Numbers *numbers) {
    const uint32_t *ids = rows->ids.data, *offsets = rows->offsets.data;
    PyObject *row = PyList_New((Py_ssize_t)(end - start));
    for (size_t at = start; row && at < end; at++) {
        PyObject *item = column == IDS ? number(numbers, ids[at]) : number_pair(numbers, offsets + 2 * at);
        if (item) PyList_SetItem(row, (Py_ssize_t)(at - start), item);
        else Py_CLEAR(row);
    }
    return row;
}

bool column_fill(PyObject *list, Column column, const Job *job, Numbers *numbers) {
    PyObject *one = column == ONES ? Py_BuildValue("[i]", 1) : Py_NewRef(Py_None), *row = one;
    const uint64_t *bounds = job->rows.bounds.data;
    for (size_t i = job->first; row && i < job->end; i++, bounds++) {
        size_t start = (size_t)bounds[0], end = (size_t)bounds[1];
        row = column == ONES ? PySequence_Repeat(one, (Py_ssize_t)(end - start))
                             : row_of(column, &job->rows, start, end, numbers);
        if (!row) break;
        PyObject_GC_UnTrack(row);
        PyList_SetItem(list, (Py_ssize_t)i, row);
    }
    Py_XDECREF(one);
    return row != NULL;
}

PyObject *column_new(Py_ssize_t rows) {
    PyObject *list = PyList_New(rows);
    if (list) PyObject_GC_UnTrack(list);
    return list;
}

PyObject *column_finish(PyObject *list) {
    for (Py_ssize_t i = PyList_Size(list); i--;) PyObject_GC_Track(PyList_GetItem(list, i));
    PyObject_GC_Track(list);
    return list;
}
