/* Rows of ids as Python lists. */
#ifndef HF_EXT_BINDING_LISTS_H
#define HF_EXT_BINDING_LISTS_H

#include "python/binding.h"

/* The ints from 0 up, each made when first needed and then shared by every list. */
typedef struct {
    size_t count;
    PyObject *items[];
} Numbers;

Numbers *numbers_new(size_t count);
void numbers_free(Numbers *numbers);

typedef enum { IDS, OFFSETS, ONES, COLUMN_COUNT } Column;

/* A list with a place for each row. It and its rows are hidden from the garbage collector, which
 * would otherwise walk them again and again while they are built, until column_finish.
 * Those walks took 40% of a call. */
PyObject *column_new(Py_ssize_t rows);
bool column_fill(PyObject *list, Column column, const Job *job, Numbers *numbers);
void column_finish(PyObject *list);

#endif
