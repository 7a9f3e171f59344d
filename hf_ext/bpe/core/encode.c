#include "encode.h"

enum { MOST_IDLE_IDS = 1 << 19, BYTES_WANTED_PER_ID = 2 };

/* Asks for less text as the row nears its limit, and for none once it is there. */
static void ask_for_more(Encoder *e) {
    size_t have = e->ids.size - e->row_start, limit = e->options.keep_last ? SIZE_MAX : e->options.limit;
    size_t lacking = have < limit ? limit - have : 0;
    e->reader.wanted = lacking < MOST_WANTED / BYTES_WANTED_PER_ID ? lacking * BYTES_WANTED_PER_ID : MOST_WANTED;
}

static bool push_offsets(Encoder *e, const uint8_t *token, size_t size) {
    uint32_t start = e->reader.rewritten ? 0 : (uint32_t)(token - e->text);
    return ints_push(&e->offsets, start) && ints_push(&e->offsets, start + (uint32_t)size);
}

static bool read_words(Reader *reader, const Words *words) {
    Encoder *e = (Encoder *)reader;
    bool ok = encode_words(&e->words, words, &e->ids);
    ask_for_more(e);
    return ok;
}

/* Tokens lie end to end from the start of their word, also after a dropped byte, as in `tokenizers`. */
static bool read_words_with_offsets(Reader *reader, const Words *words) {
    Encoder *e = (Encoder *)reader;
    for (size_t i = 0, start = 0; i < words->count; start = words->ends[i++]) {
        const uint8_t *token = words->text + start;
        size_t first = e->ids.size;
        if (!encode_word(&e->words, token, words->ends[i] - start, words->readable - start, &e->ids)) return false;
        for (size_t k = first; k < e->ids.size; k++) {
            size_t size = e->words.model->sizes[e->ids.data[k]];
            if (!push_offsets(e, token, size)) return false;
            token += size;
        }
    }
    ask_for_more(e);
    return true;
}

static bool read_added(Reader *reader, uint32_t id, const uint8_t *text, size_t size) {
    Encoder *e = (Encoder *)reader;
    bool ok = ints_push(&e->ids, id) && (!e->options.with_offsets || push_offsets(e, text, size));
    ask_for_more(e);
    return ok;
}

/* A token that holds part of a character spans all of it. */
static void offsets_to_characters(Encoder *e) {
    uint32_t byte = 0, characters = 0;
    for (size_t i = 2 * e->row_start; i < e->offsets.size; i++) {
        uint32_t is_start = i % 2 == 0;
        for (; byte < e->offsets.data[i] + is_start; byte++) characters += !is_continuation(e->text[byte]);
        e->offsets.data[i] = characters - is_start;
    }
}

static void keep_items(Ints *items, size_t start, size_t most, bool keep_last) {
    if (keep_last) memmove(items->data + start, items->data + items->size - most, most * sizeof(uint32_t));
    items->size = start + most;
}

static void truncate_row(Encoder *e) {
    const RowOptions *o = &e->options;
    if (e->ids.size - e->row_start <= o->limit) return;
    keep_items(&e->ids, e->row_start, o->limit, o->keep_last);
    if (o->with_offsets) keep_items(&e->offsets, 2 * e->row_start, 2 * o->limit, o->keep_last);
}

static bool add_special_tokens(Encoder *e, const uint32_t *ids, size_t count) {
    for (size_t i = 0; e->options.with_offsets && i < 2 * count; i++)
        if (!ints_push(&e->offsets, 0)) return false;
    return ints_extend(&e->ids, ids, count);
}

bool encoder_add_text(Encoder *e, const Pretokenizer *pretokenizer, const uint8_t *text, size_t size) {
    const RowOptions *o = &e->options;
    if (!add_special_tokens(e, o->prefix, o->prefix_count)) return false;
    e->text = text;
    e->row_start = e->ids.size;
    ask_for_more(e);
    if (!pretokenize(pretokenizer, text, size, &e->reader)) return false;
    truncate_row(e);
    if (o->with_offsets && !e->reader.rewritten) offsets_to_characters(e);
    return add_special_tokens(e, o->suffix, o->suffix_count) && longs_push(&e->bounds, e->ids.size);
}

bool encoder_add_words(Encoder *e, Strings words) {
    for (size_t i = 0; i < words.count; i++) {
        size_t readable = (size_t)(words.bounds[words.count] - words.bounds[i]);
        if (!encode_word(&e->words, string_at(words, i), string_size(words, i), readable, &e->ids) ||
            !longs_push(&e->bounds, e->ids.size))
            return false;
    }
    return true;
}

bool encoder_begin(Encoder *e, const RowOptions *options) {
    e->options = *options;
    e->reader = (Reader){
        .read_words = options->with_offsets ? read_words_with_offsets : read_words,
        .read_added = read_added,
        .ignored = options->split_special_tokens ? SPECIAL : 0,
    };
    e->words.dropped = false;
    e->ids.size = e->offsets.size = e->bounds.size = 0;
    return longs_push(&e->bounds, 0);
}

static void free_rows(Encoder *e) {
    free(e->ids.data);
    free(e->offsets.data);
    free(e->bounds.data);
    e->ids = e->offsets = (Ints){0};
    e->bounds = (Longs){0};
}

void encoder_end(Encoder *e) {
    if (e->ids.capacity + e->offsets.capacity + e->bounds.capacity > MOST_IDLE_IDS) free_rows(e);
}

Encoder *encoder_new(const Model *model) {
    Encoder *e = calloc(1, sizeof *e);
    if (e && cache_init(&e->words.cache)) {
        e->words.model = model;
        return e;
    }
    free(e);
    return NULL;
}

void encoder_free(Encoder *e) {
    cache_free(&e->words.cache);
    free_rows(e);
    free(e);
}
