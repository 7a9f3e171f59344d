#include "encode.h"

enum { BYTES_WANTED_PER_ID = 2 };

typedef struct {
    Reader reader; /* first, so that a Reader pointer is also the Row's */
    WordEncoder *encoder;
    const RowOptions *options;
    const uint8_t *text;
    Ints *ids, *offsets;
    size_t start; /* of the text's own ids */
} Row;

/* Asks for less text as the row nears its limit, and for none once it is there. */
static void ask_for_more(Row *row) {
    size_t have = row->ids->size - row->start, limit = row->options->keep_last ? SIZE_MAX : row->options->limit;
    size_t lacking = have < limit ? limit - have : 0;
    row->reader.wanted = lacking < MOST_WANTED / BYTES_WANTED_PER_ID ? lacking * BYTES_WANTED_PER_ID : MOST_WANTED;
}

static bool push_offsets(Row *row, const uint8_t *token, size_t size) {
    uint32_t start = row->reader.rewritten ? 0 : (uint32_t)(token - row->text);
    return ints_push(row->offsets, start) && ints_push(row->offsets, start + (uint32_t)size);
}

static bool read_words(Reader *reader, const Words *words) {
    Row *row = (Row *)reader;
    size_t first = row->ids->size;
    if (!encode_words(row->encoder, words, row->ids)) return false;
    const uint8_t *token = words->text;
    for (size_t i = first; row->options->with_offsets && i < row->ids->size; i++) {
        size_t size = row->encoder->model->sizes[row->ids->data[i]];
        if (!push_offsets(row, token, size)) return false;
        token += size;
    }
    ask_for_more(row);
    return true;
}

static bool read_added(Reader *reader, uint32_t id, const uint8_t *text, size_t size) {
    Row *row = (Row *)reader;
    bool ok = ints_push(row->ids, id) && (!row->options->with_offsets || push_offsets(row, text, size));
    ask_for_more(row);
    return ok;
}

/* A token that holds part of a character spans all of it. */
static void offsets_to_characters(Row *row) {
    uint32_t byte = 0, characters = 0;
    for (size_t i = 2 * row->start; i < row->offsets->size; i++) {
        uint32_t is_start = i % 2 == 0;
        for (; byte < row->offsets->data[i] + is_start; byte++) characters += !is_continuation(row->text[byte]);
        row->offsets->data[i] = characters - is_start;
    }
}

static void keep_items(Ints *items, size_t start, size_t most, bool keep_last) {
    if (keep_last) memmove(items->data + start, items->data + items->size - most, most * sizeof(uint32_t));
    items->size = start + most;
}

static void truncate_row(Row *row) {
    const RowOptions *o = row->options;
    if (row->ids->size - row->start <= o->limit) return;
    keep_items(row->ids, row->start, o->limit, o->keep_last);
    if (o->with_offsets) keep_items(row->offsets, 2 * row->start, 2 * o->limit, o->keep_last);
}

static bool add_special_tokens(Row *row, const uint32_t *ids, size_t count) {
    for (size_t i = 0; row->options->with_offsets && i < 2 * count; i++)
        if (!ints_push(row->offsets, 0)) return false;
    return ints_extend(row->ids, ids, count);
}

bool encode_text(WordEncoder *encoder, const Pretokenizer *pretokenizer, const RowOptions *o, const uint8_t *text,
                 size_t size, Rows *rows) {
    Reader reader = {
        .read_words = read_words,
        .read_added = read_added,
        .ignored = o->split_special_tokens ? SPECIAL : 0,
    };
    Row row = {reader, encoder, o, text, &rows->ids, &rows->offsets, rows->ids.size + o->prefix_count};
    if (!add_special_tokens(&row, o->prefix, o->prefix_count)) return false;
    encoder->dropped = false;
    ask_for_more(&row);
    if (!pretokenize(pretokenizer, text, size, &row.reader)) return false;
    truncate_row(&row);
    if (o->with_offsets && !row.reader.rewritten) offsets_to_characters(&row);
    rows->rewritten |= row.reader.rewritten;
    rows->dropped |= encoder->dropped;
    return add_special_tokens(&row, o->suffix, o->suffix_count) && longs_push(&rows->bounds, rows->ids.size);
}

bool encode_each_word(WordEncoder *encoder, Strings words, Rows *rows) {
    Words one;
    for (size_t i = 0; i < words.count; i++) {
        one.text = string_at(words, i);
        one.readable = (size_t)(words.bounds[words.count] - words.bounds[i]);
        one.ends[0] = string_size(words, i);
        one.count = one.ends[0] > 0;
        if (!encode_words(encoder, &one, &rows->ids) || !longs_push(&rows->bounds, rows->ids.size)) return false;
    }
    return true;
}

void rows_free(Rows *rows) {
    free(rows->ids.data);
    free(rows->offsets.data);
    free(rows->bounds.data);
    *rows = (Rows){0};
}
