/* Rows of ids as Python lists. */
#ifndef HF_EXT_LISTS_H
#define HF_EXT_LISTS_H

#include "python/binding.h"

enum { SHARED_STARTS = 4096, SHARED_LENGTHS = 16 };

/* The ints from 0 up, and the offsets of short tokens near the start of a text. Each is made when first
 * needed, and then shared by every list. */
typedef struct {
    PyObject *offsets[SHARED_STARTS][SHARED_LENGTHS];
    size_t count;
    PyObject *items[];
} Numbers;

Numbers *numbers_new(size_t count);
void numbers_free(Numbers *numbers);

typedef enum { IDS, OFFSETS, ATTENTION, TYPE_IDS, IS_SPECIAL, SEQUENCE_IDS, WORD_IDS, COLUMN_COUNT } Column;

/* Whether a column has one value all along each part of the template. */
static inline bool follows_parts(Column column) { return column >= ATTENTION && column <= SEQUENCE_IDS; }

static inline uint32_t part_value(Column column, Part part) {
    if (column == SEQUENCE_IDS) return part.id < FIRST_TEXT ? NO_NUMBER : part.id - FIRST_TEXT;
    return column == ATTENTION ? 1 : column == TYPE_IDS ? part.type_id : part.id < FIRST_TEXT;
}

/* A list with a place for each input. It and its rows are hidden from the garbage collector, which
 * would otherwise walk them again and again while they are built, until column_finish.
 * Those walks took 40% of a call. */
PyObject *column_new(Py_ssize_t rows);
/* Sets the rows from `first` on. The list grows if windows make more rows than it has places. */
bool column_fill(PyObject *list, size_t first, Column column, const Rows *rows, const RowOptions *options,
                 Numbers *numbers);
void column_finish(PyObject *list);
/* For rows that are just one: its list. */
PyObject *column_of_one_row(Column column, const Rows *rows, const RowOptions *options, Numbers *numbers);

#endif
