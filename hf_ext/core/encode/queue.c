#include "encode/queue.h"

#define TEXT_END UINT64_MAX
#define WORD_END (UINT64_MAX - 1)

enum { MOST_KEPT = 1 << 16 }; /* items that the model's arrays keep between calls */

Queue *queue_new(const Model *model) {
    Queue *q = calloc(1, sizeof *q);
    if (q && cache_init(&q->cache)) {
        q->model = model;
        return q;
    }
    if (q) queue_free(q);
    return NULL;
}

static void free_answers(Queue *q) {
    free(q->answers.ids.data);
    free(q->answers.scratch.data);
    q->answers = (Answers){0};
}

void queue_free(Queue *q) {
    cache_free(&q->cache);
    free_answers(q);
    free(q);
}

void queue_rest(Queue *q, bool failed) {
    q->output = NULL;
    q->piece_count = 0;
    if (failed) cache_clear(&q->cache); /* some slots may have been taken and never filled */
    if (q->answers.ids.capacity > MOST_KEPT || q->answers.scratch.capacity > MOST_KEPT) free_answers(q);
}

static bool look_up(Queue *q, Piece *piece) {
    piece->slot = NULL;
    if (!piece->bytes) return true;
    if (piece->size <= LONGEST_CACHED) {
        piece->slot = cache_find(&q->cache, piece->key, piece->bytes, piece->size);
        if (piece->slot->key.high) return true;
        if (!cache_take(&q->cache, piece->slot, piece->key, piece->bytes, piece->size)) return false;
    }
    const uint8_t *bytes = piece->size <= KEY_SIZE ? (const uint8_t *)&piece->key : piece->bytes;
    q->asked[q->question_count] = piece;
    q->questions[q->question_count++] =
        (Question){bytes, piece->size, .is_part = piece->key.high & PART_OF_A_WORD};
    return true;
}

static bool ask_model(Queue *q, Ints *spans) {
    q->answers.ids.size = 0;
    q->answers.spans = spans;
    q->answers.watch = q->output->watch;
    return q->model->encode(q->model, q->questions, q->question_count, &q->answers);
}

static bool learn(Queue *q) {
    if (!ask_model(q, NULL)) return false;
    for (size_t i = 0; i < q->question_count; i++) {
        const Question *word = &q->questions[i];
        Slot *slot = q->asked[i]->slot;
        if (slot &&
            !cache_fill(&q->cache, slot, q->answers.ids.data + word->first, word->count, word->is_lossy))
            return false;
        if (!slot) q->asked[i]->key.low = i;
    }
    return true;
}

static bool write_uncached(Queue *q, const Piece *piece) {
    Output *output = q->output;
    if (piece->bytes) {
        const Question *word = &q->questions[piece->key.low];
        output->dropped |= word->is_lossy;
        return ints_extend(&output->ids, q->answers.ids.data + word->first, word->count);
    }
    if (piece->key.low == WORD_END) return output->end_word(output->owner);
    return piece->key.low == TEXT_END ? output->end_text(output->owner)
                                      : ints_push(&output->ids, (uint32_t)piece->key.low);
}

/* `most` bounds the number of ids that come from the cache. */
static bool write_ids(Queue *q, const Piece *piece, const Piece *end, size_t most) {
    Ints *out = &q->output->ids;
    while (piece < end) {
        if (!ints_reserve(out, most + COPY_BLOCK)) return false;
        uint32_t *first = out->data + out->size, *next = first;
        for (const Slot *slot; piece < end && (slot = piece->slot); piece++) {
            copy_slot(&q->cache, slot, next, &q->output->dropped);
            next += slot->count;
        }
        out->size += (size_t)(next - first);
        most -= (size_t)(next - first);
        if (piece < end && !write_uncached(q, piece++)) return false;
    }
    return true;
}

bool queue_flush(Queue *q) {
    Piece *end = q->pieces + q->piece_count;
    size_t most = 0;
    q->piece_count = q->question_count = 0;
    q->borrows = false;
    cache_make_room(&q->cache);
    for (Piece *piece = q->pieces; piece < end; piece++) {
        bool at_home = piece->size <= KEY_SIZE && same_key(piece->slot->key, piece->key);
        if (!at_home && !look_up(q, piece)) return false;
        if (piece->slot) most += piece->size;
    }
    return (!q->question_count || learn(q)) && write_ids(q, q->pieces, end, most) &&
           watch_work(q->output->watch, most + 1);
}

bool queue_measure(Queue *q, const uint8_t *word, size_t size, Ints *spans) {
    q->questions[0] = (Question){.bytes = word, size};
    q->question_count = 1;
    return ask_model(q, spans);
}

static inline bool queue_piece(Queue *q, Piece piece) {
    if (q->piece_count == MOST_PIECES && !queue_flush(q)) return false;
    q->pieces[q->piece_count++] = piece;
    return true;
}

bool queue_id(Queue *q, uint32_t id) { return queue_piece(q, (Piece){.key = {id, 0}, .size = SIZE_MAX}); }

bool queue_word_end(Queue *q) { return queue_piece(q, (Piece){.key = {WORD_END, 0}, .size = SIZE_MAX}); }

bool queue_text_end(Queue *q) { return queue_piece(q, (Piece){.key = {TEXT_END, 0}, .size = SIZE_MAX}); }

static inline Piece piece_of(const Queue *q, const uint8_t *bytes, size_t size, size_t readable,
                             uint64_t part) {
    Key key = size <= KEY_SIZE ? short_key(bytes, size, readable)
                               : long_key(bytes, size <= LONGEST_CACHED ? size : 16);
    key.high |= part;
    Slot *home = &q->cache.slots[home_of(key)];
    prefetch(home); /* 8% faster */
    return (Piece){key, bytes, size, home};
}

/* Cutting at seams makes BPE 2.1 times as fast on Chinese. */
static bool queue_long_word(Queue *q, const uint8_t *word, size_t size, size_t readable) {
    const Model *model = q->model;
    size_t seams[MOST_SEAMS];
    seams[0] = size;
    for (size_t start = 0; start < size;) {
        size_t count = model->next_seams ? model->next_seams(model, word, start, size, seams) : 1;
        for (const size_t *end = seams; end < seams + count; start = *end++) {
            uint64_t part = model->minds_parts && *end - start < size ? PART_OF_A_WORD : 0;
            if (!queue_piece(q, piece_of(q, word + start, *end - start, readable - start, part)))
                return false;
            q->borrows |= *end - start > KEY_SIZE;
        }
    }
    return true;
}

bool queue_word(Queue *q, const uint8_t *word, size_t size, size_t readable) {
    return size <= KEY_SIZE ? queue_piece(q, piece_of(q, word, size, readable, 0))
                            : queue_long_word(q, word, size, readable);
}

bool queue_words(Queue *q, const uint8_t *text, size_t readable, const Words *words) {
    const uint32_t *starts = words->starts, *ends = words->ends;
    const size_t word_count = words->count;
    size_t count = q->piece_count; /* in a local, since every store to a piece could change the field */
    for (size_t i = 0; i < word_count; i++) {
        size_t start = starts[i], size = ends[i] - start;
        if (size <= KEY_SIZE && count < MOST_PIECES) {
            q->pieces[count++] = piece_of(q, text + start, size, readable - start, 0);
            continue;
        }
        q->piece_count = count;
        if (!queue_long_word(q, text + start, size, readable - start)) return false;
        count = q->piece_count;
    }
    q->piece_count = count;
    return true;
}
