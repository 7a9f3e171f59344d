#include "python/matrices.h"

static int64_t *repeat(int64_t *out, int64_t value, size_t count) {
    if (!value) memset(out, 0, count * sizeof *out);
    for (size_t i = 0; value && i < count; i++) out[i] = value;
    return out + count;
}

void matrix_fill(int64_t *out, Column column, const uint32_t *values, int64_t fill, const Layout *layout,
                 const RowOptions *options) {
    const size_t each = column == OFFSETS ? 2 : 1;
    for (size_t row = 0; row < layout->count; row++) {
        Shape shape = layout->shapes[row];
        size_t length = each * row_length(options, shape), padding = each * layout->width - length;
        if (layout->pads_left) out = repeat(out, fill, padding);
        for (size_t i = 0; !follows_parts(column) && i < length; i++) *out++ = *values++;
        for (size_t i = 0; follows_parts(column) && i < options->part_count; i++) {
            Part part = part_in_row(options, i, layout->windows ? layout->windows + row : NULL);
            out = repeat(out, part_value(column, part), part_length(part, shape));
        }
        if (!layout->pads_left) out = repeat(out, fill, padding);
    }
}
