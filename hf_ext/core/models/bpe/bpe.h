/* A byte-level BPE vocabulary and its merges, as tables that threads share and never change. */
#ifndef HF_EXT_MODEL_H
#define HF_EXT_MODEL_H

#include "base/lexicon.h"
#include "models/bpe/ranks.h"

enum { SEAM_BITS = 20 };

typedef struct {
    uint32_t byte_ids[256]; /* NOT_FOUND for a byte that has no token */
    bool lacks_bytes;
    Ranks ranks;
    uint32_t byte_pair_ranks[256 * 256];
    uint32_t *merged; /* by rank */
    uint32_t *sizes;  /* by id, in bytes */

    /* `ignore_merges`: a word that is in the vocabulary is that token. Otherwise empty. */
    Lexicon whole_words;
    Ints whole_word_ids;

    /* See seams.c. */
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

/* seams.c */
void add_seam(Model *model, Strings tokens, Merge merge);
/* The first place after `start` where no merge can join the two sides, or `size`. */
size_t next_seam(const Model *model, const uint8_t *word, size_t start, size_t size);

#endif
