/* Texts, or pairs of them, to rows of ids: truncated or cut into windows, and set in a template.
 * Offsets and word ids come with them if asked for. */
#ifndef HF_EXT_ROWS_H
#define HF_EXT_ROWS_H

#include "encode/offsets.h"

/* An item of a template: a special token's id, or the place of a text. */
enum { FIRST_TEXT = 1 << 30, SECOND_TEXT };
typedef struct {
    uint32_t id, type_id;
} Part;

/* Stands between the words of a text that the caller has split. UTF-8 never has this byte. */
enum { WORD_BREAK = 0xFF };
#define NO_NUMBER UINT32_MAX /* the word id and the sequence id of a special token */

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
    bool with_windows;         /* what truncation cuts off becomes more rows */
    size_t stride;             /* ids that a window shares with the one before */
    uint32_t overflow_type_id; /* of the second text's later windows; those of the first have 0 */
    bool split_into_words, with_word_ids;
    bool has_no_words; /* the file cuts no words, so all that lies between added tokens has one word id */
} RowOptions;

/* The ids that a row has of each of its texts. */
typedef struct {
    uint32_t of_text[2];
} Shape;

/* Where a row comes from, when there are windows. */
typedef struct {
    uint32_t input;     /* the number of its text or pair */
    uint32_t overflows; /* a bit for each text of which it has a later window than the first */
} Window;

typedef struct {
    Ints ids;     /* end to end */
    Ints offsets; /* a start and an end for each id, in characters */
    Shape *shapes;
    size_t count;
    Ints refused;  /* the inputs that only the library can encode; their rows here mean nothing */
    bool dropped;  /* a byte that has no token was left out */
    Ints word_ids; /* one for each id */
    Ints windows;  /* a Window for each row */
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

/* A part of the template, as it is in one row. The library types only first windows by the template. */
static inline Part part_in_row(const RowOptions *options, size_t number, const Window *window) {
    Part part = options->parts[number];
    if (window && part.id >= FIRST_TEXT && window->overflows >> (part.id - FIRST_TEXT) & 1)
        part.type_id = part.id == SECOND_TEXT ? options->overflow_type_id : 0;
    return part;
}

/* Both fill zeroed Rows. */
bool encode_rows(Queue *queue, const Pretokenizer *pretokenizer, const RowOptions *options, const Utf8 *texts,
                 size_t row_count, Rows *rows, Watch *watch);
/* A row for each word, which goes to the model as it is. */
bool encode_each_word(Queue *queue, Strings words, Rows *rows, Watch *watch);
void rows_free(Rows *rows);

#endif
