#include "encode/encode.h"

enum { BYTES_WANTED_PER_ID = 2 };

typedef struct {
    Reader reader; /* first, so that a Reader pointer is also the Writer's */
    Output output;
    WordEncoder *encoder;
    const RowOptions *options;
    Rows *rows;
    const uint8_t *text;
    bool eager; /* this text's ids are needed as they come, for offsets or to stop at the limit */
} Writer;

/* Where the ids of the row being written start, after the prefix. */
static size_t row_start(const Writer *w) {
    return (size_t)w->rows->bounds.data[w->rows->bounds.size - 1] + w->options->prefix_count;
}

/* Asks for less text as the row nears its limit, and for none once it is there. */
static void ask_for_more(Writer *w) {
    size_t have = w->rows->ids.size - row_start(w),
           limit = w->options->keep_last ? SIZE_MAX : w->options->limit;
    size_t lacking = have < limit ? limit - have : 0;
    w->reader.wanted =
        lacking < MOST_WANTED / BYTES_WANTED_PER_ID ? lacking * BYTES_WANTED_PER_ID : MOST_WANTED;
}

static bool push_offsets(Writer *w, size_t start, size_t size) {
    return ints_push(&w->rows->offsets, (uint32_t)start) &&
           ints_push(&w->rows->offsets, (uint32_t)(start + size));
}

static bool push_empty_offsets(Writer *w, size_t count) {
    for (size_t i = 0; w->options->with_offsets && i < count; i++)
        if (!push_offsets(w, 0, 0)) return false;
    return true;
}

static size_t position_of(const Writer *w, const uint8_t *text) {
    return w->reader.rewritten ? 0 : (size_t)(text - w->text);
}

static bool read_words(Reader *reader, const Words *words) {
    Writer *w = (Writer *)reader;
    const Ints *ids = &w->rows->ids;
    size_t first = ids->size;
    if (!queue_words(w->encoder, words)) return false;
    /* A rewritten text lies in a copy that is about to be freed. */
    if ((w->eager || reader->rewritten) && !flush_queue(w->encoder)) return false;
    for (size_t i = first, at = position_of(w, words->text); w->options->with_offsets && i < ids->size; i++) {
        size_t size = w->encoder->model->sizes[ids->data[i]];
        if (!push_offsets(w, at, size)) return false;
        at += size;
    }
    if (w->eager) ask_for_more(w);
    return true;
}

static bool read_added(Reader *reader, uint32_t id, const uint8_t *text, size_t size) {
    Writer *w = (Writer *)reader;
    if (!w->eager) return queue_id(w->encoder, id);
    if (!ints_push(&w->rows->ids, id)) return false;
    ask_for_more(w);
    return !w->options->with_offsets || push_offsets(w, position_of(w, text), size);
}

/* A token that holds part of a character spans all of it. */
static void offsets_to_characters(Writer *w) {
    Ints *offsets = &w->rows->offsets;
    uint32_t byte = 0, characters = 0;
    for (size_t i = 2 * row_start(w); i < offsets->size; i++) {
        uint32_t is_start = i % 2 == 0;
        for (; byte < offsets->data[i] + is_start; byte++) characters += !is_continuation(w->text[byte]);
        offsets->data[i] = characters - is_start;
    }
}

static void keep_items(Ints *items, size_t start, size_t most, bool keep_last) {
    if (items->size - start <= most) return;
    if (keep_last) memmove(items->data + start, items->data + items->size - most, most * sizeof(uint32_t));
    items->size = start + most;
}

static bool end_row(void *writer) {
    Writer *w = writer;
    const RowOptions *o = w->options;
    Rows *rows = w->rows;
    keep_items(&rows->ids, row_start(w), o->limit, o->keep_last);
    if (o->with_offsets) {
        keep_items(&rows->offsets, 2 * row_start(w), 2 * (rows->ids.size - row_start(w)), o->keep_last);
        if (!w->reader.rewritten) offsets_to_characters(w);
    }
    return push_empty_offsets(w, o->suffix_count) && ints_extend(&rows->ids, o->suffix, o->suffix_count) &&
           longs_push(&rows->bounds, rows->ids.size);
}

static bool write_row(Writer *w, const Pretokenizer *pretokenizer, Utf8 text) {
    const RowOptions *o = w->options;
    w->text = (const uint8_t *)text.bytes;
    w->eager = o->with_offsets || text.size / BYTES_WANTED_PER_ID > o->limit;
    w->reader.wanted = MOST_WANTED;
    w->reader.rewritten = false;
    for (size_t i = 0; i < o->prefix_count; i++)
        if (!queue_id(w->encoder, o->prefix[i])) return false;
    if (w->eager) {
        if (!flush_queue(w->encoder) || !push_empty_offsets(w, o->prefix_count)) return false;
        ask_for_more(w);
    }
    if (!pretokenize(pretokenizer, w->text, text.size, &w->reader)) return false;
    w->rows->rewritten |= w->reader.rewritten;
    return w->eager ? end_row(w) : queue_row_end(w->encoder);
}

static bool begin_rows(Writer *w, WordEncoder *encoder, const RowOptions *options, Rows *rows, Watch *watch) {
    Reader reader = {read_words, read_added, .ignored = options->split_special_tokens ? SPECIAL : 0};
    *w = (Writer){reader, {&rows->ids, end_row, w, watch, false}, encoder, options, rows, NULL, false};
    encoder->output = &w->output;
    return ints_reserve(&rows->ids, COPY_BLOCK) && longs_push(&rows->bounds, 0);
}

static bool end_rows(Writer *w, bool ok) {
    ok = ok && flush_queue(w->encoder);
    if (!ok) encoder_recover(w->encoder);
    w->rows->dropped = w->output.dropped;
    w->encoder->output = NULL;
    return ok;
}

bool encode_texts(WordEncoder *encoder, const Pretokenizer *pretokenizer, const RowOptions *options,
                  const Utf8 *texts, size_t count, Rows *rows, Watch *watch) {
    Writer w;
    bool ok = begin_rows(&w, encoder, options, rows, watch);
    for (size_t i = 0; ok && i < count; i++) ok = write_row(&w, pretokenizer, texts[i]);
    return end_rows(&w, ok);
}

bool encode_each_word(WordEncoder *encoder, Strings words, Rows *rows, Watch *watch) {
    const RowOptions options = {.limit = SIZE_MAX};
    Writer w;
    Words one;
    bool ok = begin_rows(&w, encoder, &options, rows, watch);
    for (size_t i = 0; ok && i < words.count; i++) {
        one.text = string_at(words, i);
        one.readable = (size_t)(words.bounds[words.count] - words.bounds[i]);
        one.ends[0] = string_size(words, i);
        one.count = one.ends[0] > 0;
        ok = queue_words(encoder, &one) && queue_row_end(encoder);
    }
    return end_rows(&w, ok);
}

void rows_free(Rows *rows) {
    free(rows->ids.data);
    free(rows->offsets.data);
    free(rows->bounds.data);
    *rows = (Rows){0};
}
