#include "words.h"

WordEncoder *encoder_new(const Model *model) {
    WordEncoder *e = calloc(1, sizeof *e);
    if (e && cache_init(&e->cache)) {
        e->model = model;
        return e;
    }
    free(e);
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
    e->dropped |= count < piece->size;
    bool ok = !count || merge_long(e->model, kept, count, out);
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
    return slot->key.high || (cache_take(&e->cache, slot, piece->key, piece->bytes, piece->size) && learn(e, piece));
}

static bool write_ids(WordEncoder *e, const Piece *pieces, size_t count, Ints *out) {
    size_t most = (size_t)(pieces[count - 1].bytes - pieces[0].bytes) + pieces[count - 1].size + COPY_BLOCK;
    if (!ints_reserve(out, most)) return false;
    uint32_t *next = out->data + out->size;
    for (const Piece *piece = pieces; piece < pieces + count; piece++) {
        const Slot *slot = piece->slot;
        if (slot) {
            copy_slot(&e->cache, slot, next);
            next += slot->count;
            continue;
        }
        out->size = (size_t)(next - out->data);
        if (!encode_uncached(e, piece, out)) return false;
        next = out->data + out->size;
    }
    out->size = (size_t)(next - out->data);
    return true;
}

static bool encode_pieces(WordEncoder *e, size_t count, Ints *out) {
    cache_make_room(&e->cache);
    for (Piece *piece = e->pieces; piece < e->pieces + count; piece++) {
        bool at_home = piece->size <= KEY_SIZE && same_key(piece->slot->key, piece->key);
        if (!at_home && !look_up(e, piece)) return false;
        if (piece->slot) prefetch(e->cache.spilled.data + (piece->slot->spills ? piece->slot->ids[0] : 0));
    }
    return !count || (merge_waiting(e) && write_ids(e, e->pieces, count, out));
}

static inline Piece piece_of(const WordEncoder *e, const uint8_t *bytes, size_t size, size_t readable, uint64_t part) {
    Key key = size <= KEY_SIZE ? short_key(bytes, size, readable) : long_key(bytes, size <= LONGEST_CACHED ? size : 16);
    key.high |= part;
    Slot *home = &e->cache.slots[home_of(key)];
    prefetch(home);
    return (Piece){key, bytes, size, home};
}

/* Long words seldom come twice, but the pieces between their seams do. */
static bool add_long_word(WordEncoder *e, const uint8_t *word, size_t size, size_t readable, Ints *out) {
    const Model *model = e->model;
    bool whole = lacks_a_byte(model, word, size) || whole_word_id(model, word, size) != NOT_FOUND;
    uint64_t part = model->whole_words.count && !whole ? PART_OF_A_WORD : 0;
    for (size_t start = 0, end; start < size; start = end) {
        end = whole ? size : next_seam(model, word, start, size);
        if (e->piece_count == MOST_PIECES) {
            if (!encode_pieces(e, MOST_PIECES, out)) return false;
            e->piece_count = 0;
        }
        e->pieces[e->piece_count++] = piece_of(e, word + start, end - start, readable - start, part);
    }
    return true;
}

static bool add_and_encode(WordEncoder *e, const Words *words, Ints *out) {
    size_t count = 0;
    for (size_t i = 0, start = 0; i < words->count; start = words->ends[i++]) {
        size_t size = words->ends[i] - start;
        if (size <= KEY_SIZE && count < MOST_PIECES) {
            e->pieces[count++] = piece_of(e, words->text + start, size, words->readable - start, 0);
            continue;
        }
        e->piece_count = count;
        if (!add_long_word(e, words->text + start, size, words->readable - start, out)) return false;
        count = e->piece_count;
    }
    return encode_pieces(e, count, out);
}

bool encode_words(WordEncoder *e, const Words *words, Ints *out) {
    if (add_and_encode(e, words, out)) return true;
    e->lane_count = 0;
    cache_clear(&e->cache); /* some slots were taken and never filled */
    return false;
}
