/* Rows of ids as padded matrices of int64. */
#ifndef HF_EXT_MATRICES_H
#define HF_EXT_MATRICES_H

#include "python/lists.h"

typedef struct {
    const Shape *shapes;
    const Window *windows; /* or NULL */
    size_t count, width;   /* no row is longer than the width */
    bool pads_left;
} Layout;

/* `values` are the rows' offsets for that column, which has two numbers a token, and else their ids. */
void matrix_fill(int64_t *out, Column column, const uint32_t *values, int64_t fill, const Layout *layout,
                 const RowOptions *options);

#endif
