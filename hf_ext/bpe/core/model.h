/* A byte-level BPE vocabulary and its merges, as tables that threads share and never change. */
#ifndef HF_EXT_MODEL_H
#define HF_EXT_MODEL_H

#include "lexicon.h"
#include "pairs.h"

enum { NO_RANK = NO_VALUE, SEAM_BITS = 20 };

typedef struct { uint32_t left, right, merged; } Merge;

typedef struct {
    uint32_t byte_ids[256]; /* NOT_FOUND for a byte that has no token */
    bool lacks_bytes;
    Pairs ranks;
    uint32_t byte_pair_ranks[256 * 256];
    uint32_t *merged; /* by rank */
    uint32_t *sizes;  /* by id, in bytes */

    /* `ignore_merges`: a word that is in the vocabulary is that token. Otherwise empty. */
    Lexicon whole_words;
    Ints whole_word_ids;

    /* See may_join. */
    uint16_t seam_shapes[256 * 256];
    uint8_t seams[(1 << SEAM_BITS) / 8];
} Model;

typedef struct {
    Strings tokens;
    const uint32_t *byte_ids;
    const Merge *merges;
    size_t merge_count;
    const uint32_t *whole_word_ids;
    size_t whole_word_count;
} Vocabulary;

Model *model_new(const Vocabulary *vocabulary);
void model_free(Model *model);

/* A seam is where the two sides of a merge meet: up to three bytes of each. Its shape says how many. */
enum { SEAM_REACH = 3, ALWAYS_JOINS = 1 };

static inline uint32_t seam_hash(uint32_t before, uint32_t after, unsigned shape) {
    static const uint32_t KEEP_BEFORE[] = {0xFF0000, 0xFFFF00, 0xFFFFFF, 0};
    static const uint32_t KEEP_AFTER[] = {0x0000FF, 0x00FFFF, 0xFFFFFF, 0};
    uint64_t seam = (uint64_t)(before & KEEP_BEFORE[shape >> 2]) << 24 | (after & KEEP_AFTER[shape & 3]);
    return (uint32_t)(scatter(seam << 4 | shape) >> (64 - SEAM_BITS));
}

/* The three bytes before `at`, with zeros for those outside the word. */
static inline uint32_t bytes_before(const uint8_t *word, size_t at) {
    return (uint32_t)word[at - 1] << 16 | (at > 1 ? word[at - 2] << 8 : 0) | (at > 2 ? word[at - 3] : 0);
}

static inline uint32_t bytes_after(const uint8_t *rest, size_t size) {
    return (uint32_t)rest[0] | (size > 1 ? rest[1] << 8 : 0) | (size > 2 ? rest[2] << 16 : 0);
}

/* False only if no merge can ever join the bytes on the two sides of `at`, which may then be
 * merged apart. Seams are kept as one hashed bit each: a collision just costs a cut. */
static inline bool may_join(const Model *model, const uint8_t *word, size_t at, size_t size) {
    unsigned shapes = model->seam_shapes[word[at - 1] << 8 | word[at]];
    if (!shapes || shapes & ALWAYS_JOINS) return shapes != 0;
    uint32_t before = bytes_before(word, at), after = bytes_after(word + at, size - at);
    unsigned found = 0;
    for (; shapes; shapes &= shapes - 1) {
        uint32_t bit = seam_hash(before, after, lowest_bit(shapes));
        found |= model->seams[bit / 8] >> bit % 8;
    }
    return found & 1;
}

#endif
