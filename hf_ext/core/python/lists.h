/* Rows of ids as Python lists. */
#ifndef HF_EXT_LISTS_H
#define HF_EXT_LISTS_H

#include "python/binding.h"

/* The ints from 0 up, each made when first needed and then shared by every list. */
typedef struct {
    size_t count;
    PyObject *items[];
} Numbers;

Numbers *numbers_new(size_t count);
void numbers_free(Numbers *numbers);

typedef enum { IDS, OFFSETS, ATTENTION, TYPE_IDS, IS_SPECIAL, COLUMN_COUNT } Column;

/* What one of the last three columns holds all along a part of the template. */
static inline uint32_t part_value(Column column, Part part) {
    return column == ATTENTION ? 1 : column == TYPE_IDS ? part.type_id : part.id < FIRST_TEXT;
}

/* A list with a place for each row. It and its rows are hidden from the garbage collector, which
 * would otherwise walk them again and again while they are built, until column_finish.
 * Those walks took 40% of a call. */
PyObject *column_new(Py_ssize_t rows);
bool column_fill(PyObject *list, Column column, const Job *job, const RowOptions *options, Numbers *numbers);
void column_finish(PyObject *list);

#endif
