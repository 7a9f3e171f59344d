/* WordPiece: the longest token that fits, again and again. If none does, the whole word is unknown. */
#ifndef HF_EXT_WORDPIECE_H
#define HF_EXT_WORDPIECE_H

#include "models/model.h"

/* `prefix` starts the tokens that continue a word. A word of over `most_characters` is unknown. */
Model *wordpiece_new(Strings tokens, const char *prefix, uint32_t unknown, size_t most_characters);

#endif
