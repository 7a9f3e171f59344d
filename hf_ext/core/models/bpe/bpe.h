/* BPE, whose first symbols are a word's bytes, or else its characters with bytes for the unknown ones. */
#ifndef HF_EXT_BPE_H
#define HF_EXT_BPE_H

#include "models/bpe/ranks.h"
#include "models/model.h"

enum { SEAM_BITS = 20 };

typedef struct {
    Strings tokens;
    const uint32_t *byte_ids; /* NOT_FOUND for a byte that has no token */
    bool over_characters;     /* then every character can be spelled, and no merge holds a byte's token */
    const Merge *merges;
    size_t merge_count;
    const uint32_t *whole_word_ids; /* `ignore_merges`: a word that spells one of these is that token */
    size_t whole_word_count;
} BpeTables;

typedef struct {
    Model model;
    uint32_t byte_ids[256]; /* over characters, an ASCII byte has its character's token, if there is one */
    bool lacks_bytes;
    Pairs characters; /* (0, code point) gives the id; no slots for a model over bytes */
    Ranks ranks;
    uint32_t byte_pair_ranks[256 * 256];
    uint32_t *merged; /* by rank */
    uint32_t *sizes;  /* by id, in bytes */
    Lexicon whole_words;
    const uint32_t *whole_word_ids;

    /* See seams.c. */
    uint16_t seam_shapes[256 * 256];
    uint8_t seams[(1 << SEAM_BITS) / 8];
} Bpe;

Model *bpe_new(const BpeTables *tables);

/* seams.c */
void add_seam(Bpe *bpe, Strings tokens, Merge merge);
/* As a Model's: the places where no merge can join the two sides. */
size_t next_seams(const Bpe *bpe, const uint8_t *word, size_t start, size_t size, size_t *seams);

#endif
