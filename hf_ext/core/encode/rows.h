/* Texts, or pairs of them, to rows of ids: truncated, set in a template, and with offsets if asked. */
#ifndef HF_EXT_ROWS_H
#define HF_EXT_ROWS_H

#include "encode/offsets.h"

/* An item of a template: a special token's id, or the place of a text. */
enum { FIRST_TEXT = 1 << 30, SECOND_TEXT };
typedef struct {
    uint32_t id, type_id;
} Part;

typedef enum { LONGEST_FIRST, ONLY_FIRST, ONLY_SECOND } Strategy;

typedef struct {
    size_t text_count; /* in a row: 1 or 2 */
    const Part *parts;
    size_t part_count;
    size_t limit; /* ids kept of a row's texts together; SIZE_MAX keeps all */
    Strategy strategy;
    bool keep_last; /* truncate on the left */
    bool with_offsets, split_special_tokens;
    Trimming trimming;
} RowOptions;

/* The ids that a row has of each of its texts. */
typedef struct {
    uint32_t of_text[2];
} Shape;

typedef struct {
    Ints ids;     /* end to end */
    Ints offsets; /* a start and an end for each id, in characters */
    Shape *shapes;
    size_t count;
    Ints refused; /* the rows that only the library can give; what they hold here means nothing */
    bool dropped; /* a byte that has no token was left out */
} Rows;

typedef struct {
    const char *bytes;
    size_t size;
} Utf8;

static inline size_t part_length(Part part, Shape shape) {
    return part.id < FIRST_TEXT ? 1 : shape.of_text[part.id - FIRST_TEXT];
}

static inline size_t row_length(const RowOptions *options, Shape shape) {
    return options->part_count - options->text_count + shape.of_text[0] + shape.of_text[1];
}

/* Both fill zeroed Rows. */
bool encode_rows(Queue *queue, const Pretokenizer *pretokenizer, const RowOptions *options, const Utf8 *texts,
                 size_t row_count, Rows *rows, Watch *watch);
/* A row for each word, which goes to the model as it is. */
bool encode_each_word(Queue *queue, Strings words, Rows *rows, Watch *watch);
void rows_free(Rows *rows);

#endif
