#include "encode/words.h"

#define ROW_END UINT64_MAX

WordEncoder *encoder_new(const Model *model) {
    WordEncoder *e = calloc(1, sizeof *e);
    if (e && cache_init(&e->cache)) {
        e->model = model;
        return e;
    }
    if (e) encoder_free(e);
    return NULL;
}

void encoder_free(WordEncoder *e) {
    cache_free(&e->cache);
    free(e);
}

static uint32_t whole_word_id(const Model *model, const uint8_t *word, size_t size) {
    uint32_t number = model->whole_words.count ? lexicon_find(&model->whole_words, word, size) : NOT_FOUND;
    return number == NOT_FOUND ? NOT_FOUND : model->whole_word_ids.data[number];
}

static uint32_t unmerged_id(const Model *model, const Piece *piece) {
    return piece->key.high & PART_OF_A_WORD ? NOT_FOUND : whole_word_id(model, piece->bytes, piece->size);
}

static bool lacks_a_byte(const Model *model, const uint8_t *word, size_t size) {
    uint32_t all = 0;
    for (size_t at = 0; model->lacks_bytes && at < size; at++) all |= model->byte_ids[word[at]];
    return all == NOT_FOUND;
}

/* As in `tokenizers`, bytes that have no token go before merging, so their neighbours can join. */
static bool encode_uncached(WordEncoder *e, const Piece *piece, Ints *out) {
    uint32_t whole = unmerged_id(e->model, piece);
    if (whole != NOT_FOUND) return ints_push(out, whole);
    uint8_t *kept = malloc(piece->size);
    if (!kept) return false;
    size_t count = 0;
    for (size_t at = 0; at < piece->size; at++)
        if (e->model->byte_ids[piece->bytes[at]] != NOT_FOUND) kept[count++] = piece->bytes[at];
    e->output->dropped |= count < piece->size;
    bool ok = !count || merge_long(e->model, kept, count, out, e->output->watch);
    free(kept);
    return ok;
}

static bool merge_waiting(WordEncoder *e) {
    merge_lanes(e->model, e->lanes, e->lane_count);
    for (size_t i = 0; i < e->lane_count; i++)
        if (!cache_fill(&e->cache, e->lane_slots[i], e->lanes[i].ids, e->lanes[i].count)) return false;
    e->lane_count = 0;
    return true;
}

/* Fills the slot that a new piece has taken, now or at the next merge_waiting. */
static bool learn(WordEncoder *e, const Piece *piece) {
    if (piece->size > SHORT_SIZE || unmerged_id(e->model, piece) != NOT_FOUND) {
        Ints ids = {0};
        bool ok = encode_uncached(e, piece, &ids) && cache_fill(&e->cache, piece->slot, ids.data, ids.size);
        free(ids.data);
        return ok;
    }
    lane_load(e->model, &e->lanes[e->lane_count], piece->bytes, piece->size);
    e->lane_slots[e->lane_count++] = piece->slot;
    return e->lane_count < MOST_LANES || merge_waiting(e);
}

static bool look_up(WordEncoder *e, Piece *piece) {
    piece->slot = NULL;
    if (piece->size > LONGEST_CACHED) return true;
    Slot *slot = cache_find(&e->cache, piece->key, piece->bytes, piece->size);
    if (!slot->key.high && lacks_a_byte(e->model, piece->bytes, piece->size)) return true;
    piece->slot = slot;
    return slot->key.high ||
           (cache_take(&e->cache, slot, piece->key, piece->bytes, piece->size) && learn(e, piece));
}

static bool write_uncached(WordEncoder *e, const Piece *piece) {
    Output *output = e->output;
    if (piece->bytes) return encode_uncached(e, piece, output->ids);
    return piece->key.low == ROW_END ? output->end_row(output->owner)
                                     : ints_push(output->ids, (uint32_t)piece->key.low);
}

/* `most` bounds the number of ids that come from the cache. */
static bool write_ids(WordEncoder *e, const Piece *piece, const Piece *end, size_t most) {
    Ints *out = e->output->ids;
    while (piece < end) {
        if (!ints_reserve(out, most + COPY_BLOCK)) return false;
        uint32_t *first = out->data + out->size, *next = first;
        for (const Slot *slot; piece < end && (slot = piece->slot); piece++) {
            copy_slot(&e->cache, slot, next);
            next += slot->count;
        }
        out->size += (size_t)(next - first);
        most -= (size_t)(next - first);
        if (piece < end && !write_uncached(e, piece++)) return false;
    }
    return true;
}

bool flush_queue(WordEncoder *e) {
    Piece *end = e->pieces + e->piece_count;
    size_t most = 0;
    e->piece_count = 0;
    cache_make_room(&e->cache);
    for (Piece *piece = e->pieces; piece < end; piece++) {
        bool at_home = piece->size <= KEY_SIZE && same_key(piece->slot->key, piece->key);
        if (!at_home && !look_up(e, piece)) return false;
        if (piece->slot) most += piece->size;
    }
    return merge_waiting(e) && write_ids(e, e->pieces, end, most) && watch_work(e->output->watch, most);
}

static bool queue_piece(WordEncoder *e, Piece piece) {
    if (e->piece_count == MOST_PIECES && !flush_queue(e)) return false;
    e->pieces[e->piece_count++] = piece;
    return true;
}

bool queue_id(WordEncoder *e, uint32_t id) {
    return queue_piece(e, (Piece){.key = {id, 0}, .size = SIZE_MAX});
}

bool queue_row_end(WordEncoder *e) { return queue_piece(e, (Piece){.key = {ROW_END, 0}, .size = SIZE_MAX}); }

static inline Piece piece_of(const WordEncoder *e, const uint8_t *bytes, size_t size, size_t readable,
                             uint64_t part) {
    Key key = size <= KEY_SIZE ? short_key(bytes, size, readable)
                               : long_key(bytes, size <= LONGEST_CACHED ? size : 16);
    key.high |= part;
    Slot *home = &e->cache.slots[home_of(key)];
    prefetch(home); /* 8% faster */
    return (Piece){key, bytes, size, home};
}

/* Long words seldom come twice, but the pieces between their seams do: 2.1 times as fast on Chinese. */
static bool queue_long_word(WordEncoder *e, const uint8_t *word, size_t size, size_t readable) {
    const Model *model = e->model;
    bool whole = lacks_a_byte(model, word, size) || whole_word_id(model, word, size) != NOT_FOUND;
    uint64_t part = model->whole_words.count && !whole ? PART_OF_A_WORD : 0;
    for (size_t start = 0, end; start < size; start = end) {
        end = whole ? size : next_seam(model, word, start, size);
        if (!queue_piece(e, piece_of(e, word + start, end - start, readable - start, part))) return false;
    }
    return true;
}

bool queue_words(WordEncoder *e, const Words *words) {
    const uint8_t *text = words->text;
    const size_t readable = words->readable, word_count = words->count;
    size_t count = e->piece_count; /* in a local, since every store to a piece could change the field */
    for (size_t i = 0, start = 0; i < word_count; start = words->ends[i++]) {
        size_t size = words->ends[i] - start;
        if (size <= KEY_SIZE && count < MOST_PIECES) {
            e->pieces[count++] = piece_of(e, text + start, size, readable - start, 0);
            continue;
        }
        e->piece_count = count;
        if (!queue_long_word(e, text + start, size, readable - start)) return false;
        count = e->piece_count;
    }
    e->piece_count = count;
    return true;
}

void encoder_recover(WordEncoder *e) {
    e->piece_count = e->lane_count = 0;
    cache_clear(&e->cache); /* some slots may have been taken and never filled */
}
