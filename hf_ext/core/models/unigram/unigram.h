/* Unigram: of all the ways to cut a word into tokens, the one whose scores add up highest. */
#ifndef HF_EXT_UNIGRAM_H
#define HF_EXT_UNIGRAM_H

#include "models/model.h"

/* `scores` has minus infinity after the last token's.
 * `byte_ids` has the token that spells each byte of an unknown character, or NOT_FOUND. */
Model *unigram_new(Strings tokens, const double *scores, uint32_t unknown, const uint32_t *byte_ids);

#endif
