#include "python/lists.h"

enum { ITEMS_BETWEEN_CHECKS = 1 << 20 };

Numbers *numbers_new(size_t count) {
    Numbers *numbers = calloc(1, sizeof *numbers + count * sizeof(PyObject *));
    if (numbers) numbers->count = count;
    return numbers;
}

void numbers_free(Numbers *numbers) {
    for (size_t i = 0; i < numbers->count; i++) Py_XDECREF(numbers->items[i]);
    for (size_t start = 0; start < SHARED_STARTS; start++)
        for (size_t length = 0; length < SHARED_LENGTHS; length++)
            Py_XDECREF(numbers->offsets[start][length]);
    free(numbers);
}

static PyObject *number(Numbers *numbers, uint32_t value) {
    if (value >= numbers->count)
        return value == NO_NUMBER ? Py_NewRef(Py_None) : PyLong_FromUnsignedLong(value);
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

static PyObject *offsets_of(Numbers *numbers, const uint32_t *values) {
    uint32_t start = values[0], length = values[1] - start;
    if (start >= SHARED_STARTS || length >= SHARED_LENGTHS) return number_pair(numbers, values);
    PyObject **shared = &numbers->offsets[start][length];
    if (!*shared) {
        PyObject *pair = number_pair(numbers, values); /* may run the collector, and so other threads */
        if (*shared) Py_XDECREF(pair);
        else *shared = pair;
    }
    return Py_XNewRef(*shared);
}

static bool is_interrupted(size_t item) {
    return item % ITEMS_BETWEEN_CHECKS == ITEMS_BETWEEN_CHECKS - 1 && PyErr_CheckSignals() < 0;
}

static bool fill_from_rows(PyObject *row, Column column, const Rows *rows, size_t start, size_t count,
                           Numbers *numbers) {
    const uint32_t *ids = column == WORD_IDS ? rows->word_ids.data : rows->ids.data,
                   *offsets = rows->offsets.data;
    for (size_t i = 0, at = start; i < count; i++, at++) {
        if (is_interrupted(i)) return false;
        PyObject *item = column != OFFSETS ? number(numbers, ids[at]) : offsets_of(numbers, offsets + 2 * at);
        if (!item) return false;
        PyList_SetItem(row, (Py_ssize_t)i, item);
    }
    return true;
}

/* The row starts as `usual` throughout, or empty if that is negative. */
static bool fill_from_parts(PyObject *row, Column column, const RowOptions *options, Shape shape,
                            const Window *window, int64_t usual, Numbers *numbers) {
    for (size_t i = 0, at = 0, end; i < options->part_count; i++, at = end) {
        Part part = part_in_row(options, i, window);
        uint32_t value = part_value(column, part);
        for (end = at + part_length(part, shape); value != usual && at < end; at++) {
            if (is_interrupted(at)) return false;
            PyObject *item = number(numbers, value);
            if (!item) return false;
            PyList_SetItem(row, (Py_ssize_t)at, item);
        }
    }
    return true;
}

/* Takes over the row. */
static bool place_row(PyObject *list, Py_ssize_t at, PyObject *row) {
    PyObject_GC_UnTrack(row);
    if (at < PyList_Size(list)) return PyList_SetItem(list, at, row) == 0;
    bool ok = PyList_Append(list, row) == 0;
    Py_DECREF(row);
    return ok;
}

bool column_fill(PyObject *list, size_t first, Column column, const Rows *rows, const RowOptions *options,
                 Numbers *numbers) {
    const Window *windows = (const Window *)rows->windows.data;
    uint32_t usual = column == ATTENTION;
    PyObject *unit = follows_parts(column) ? Py_BuildValue("[I]", usual) : NULL;
    bool ok = unit || !follows_parts(column);
    for (size_t i = 0, start = 0, length; ok && i < rows->count; i++, start += length) {
        length = row_length(options, rows->shapes[i]);
        bool repeats = unit && length < ITEMS_BETWEEN_CHECKS; /* quicker, but deaf to Ctrl-C */
        PyObject *row =
            repeats ? PySequence_Repeat(unit, (Py_ssize_t)length) : PyList_New((Py_ssize_t)length);
        if (!(ok = row && place_row(list, (Py_ssize_t)(first + i), row))) break;
        ok = unit ? fill_from_parts(row, column, options, rows->shapes[i], windows ? windows + i : NULL,
                                    repeats ? (int64_t)usual : -1, numbers)
                  : fill_from_rows(row, column, rows, start, length, numbers);
    }
    Py_XDECREF(unit);
    return ok;
}

PyObject *column_of_one_row(Column column, const Rows *rows, const RowOptions *options, Numbers *numbers) {
    size_t length = row_length(options, rows->shapes[0]);
    PyObject *row = PyList_New((Py_ssize_t)length);
    if (!row) return NULL;
    PyObject_GC_UnTrack(row); /* until it has all its items */
    if (follows_parts(column) ? fill_from_parts(row, column, options, rows->shapes[0], NULL, -1, numbers)
                              : fill_from_rows(row, column, rows, 0, length, numbers))
        PyObject_GC_Track(row);
    else Py_CLEAR(row);
    return row;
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
