/* Words to ids: from the cache where possible, else cut into pieces and merged. */
#ifndef HF_EXT_WORDS_H
#define HF_EXT_WORDS_H

#include "cache.h"
#include "model.h"
#include "pretokenize.h"

typedef struct {
    const Model *model;
    Cache cache;
    bool dropped; /* set when a byte that has no token was left out */
} WordEncoder;

/* `readable` bytes may be read from `word`, which need not be UTF-8. */
bool encode_word(WordEncoder *encoder, const uint8_t *word, size_t size, size_t readable, Ints *out);
bool encode_words(WordEncoder *encoder, const Words *words, Ints *out);

#endif
