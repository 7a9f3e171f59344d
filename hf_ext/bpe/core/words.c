#include "words.h"

#include "merge.h"

static uint32_t whole_word_id(const Model *model, const uint8_t *word, size_t size) {
    uint32_t number = lexicon_find(&model->whole_words, word, size);
    return number == NOT_FOUND ? NOT_FOUND : model->whole_word_ids.data[number];
}

/* Words and pieces share the cache, so it skips the few that `ignore_merges` makes differ. */
static bool remember(WordEncoder *e, const uint8_t *word, size_t size, size_t readable, const Ints *out,
                     size_t first) {
    uint32_t whole = whole_word_id(e->model, word, size);
    if (whole != NOT_FOUND && whole != out->data[first]) return true;
    return cache_store(&e->cache, word, size, readable, out->data + first, out->size - first);
}

static bool encode_piece(WordEncoder *e, const uint8_t *piece, size_t size, size_t readable, Ints *out) {
    size_t first = out->size;
    return cache_recall(&e->cache, piece, size, readable, out) ||
           (merge_bytes(e->model, piece, size, out) && remember(e, piece, size, readable, out, first));
}

/* A new word is mostly made of pieces that were seen before. */
static bool encode_pieces(WordEncoder *e, const uint8_t *word, size_t size, size_t readable, Ints *out) {
    size_t first = out->size, start = 0;
    for (size_t at = 1; at < size; at++) {
        if (is_continuation(word[at]) || may_join(e->model, word, at, size)) continue;
        if (!encode_piece(e, word + start, at - start, readable - start, out)) return false;
        start = at;
    }
    if (!encode_piece(e, word + start, size - start, readable - start, out)) return false;
    return start == 0 || size > KEY_SIZE || remember(e, word, size, readable, out, first);
}

static bool lacks_a_byte(const Model *model, const uint8_t *word, size_t size) {
    for (size_t at = 0; model->lacks_bytes && at < size; at++)
        if (model->byte_ids[word[at]] == NOT_FOUND) return true;
    return false;
}

/* As in `tokenizers`, such bytes go before merging, so their neighbours can join. */
static bool encode_without_missing(WordEncoder *e, const uint8_t *word, size_t size, Ints *out) {
    uint8_t *kept = malloc(size);
    if (!kept) return false;
    size_t count = 0;
    for (size_t at = 0; at < size; at++)
        if (e->model->byte_ids[word[at]] != NOT_FOUND) kept[count++] = word[at];
    e->dropped = true;
    bool ok = !count || merge_bytes(e->model, kept, count, out);
    free(kept);
    return ok;
}

bool encode_word(WordEncoder *e, const uint8_t *word, size_t size, size_t readable, Ints *out) {
    if (!ints_reserve(out, size + COPY_SLACK)) return false;
    if (!size || (size <= KEY_SIZE && cache_recall(&e->cache, word, size, readable, out))) return true;
    size_t first = out->size;
    uint32_t whole = whole_word_id(e->model, word, size);
    if (lacks_a_byte(e->model, word, size)) {
        if (whole == NOT_FOUND) return encode_without_missing(e, word, size, out);
    } else if (!encode_pieces(e, word, size, readable, out)) {
        return false;
    }
    if (whole == NOT_FOUND) return true;
    out->size = first;
    return ints_push(out, whole);
}

bool encode_words(WordEncoder *e, const Words *words, Ints *out) {
    Key keys[MOST_WORDS];
    const Slot *homes[MOST_WORDS];
    const size_t count = words->count, readable = words->readable;
    const uint8_t *text = words->text;
    const Slot *slots = e->cache.slots;

    for (size_t i = 0, start = 0; i < count; start = words->ends[i++]) {
        keys[i] = key_of(text + start, words->ends[i] - start, readable - start);
        homes[i] = &slots[home_of(keys[i])];
        prefetch(homes[i]);
    }
    if (!ints_reserve(out, words->ends[count - 1] + COPY_SLACK)) return false;
    uint32_t *next = out->data + out->size;
    for (size_t i = 0; i < count; i++) {
        if (same_key(homes[i]->key, keys[i])) {
            copy_slot(&e->cache, homes[i], next);
            next += homes[i]->count;
            continue;
        }
        size_t start = i ? words->ends[i - 1] : 0;
        out->size = (size_t)(next - out->data);
        if (!encode_word(e, text + start, words->ends[i] - start, readable - start, out)) return false;
        next = out->data + out->size;
    }
    out->size = (size_t)(next - out->data);
    return true;
}
