/* Finding added tokens in text: the leftmost first, and there the longest. */
#ifndef HF_EXT_ADDED_H
#define HF_EXT_ADDED_H

#include "base/lexicon.h"
#include "base/pairs.h"

enum { SINGLE_WORD = 1, LSTRIP = 2, RSTRIP = 4, NORMALIZED = 8, SPECIAL = 16 };

typedef struct {
    uint32_t id, flags;
} AddedToken;

typedef struct {
    const uint8_t *classes;
    Pairs children;     /* a trie: (node, byte) gives the next node, and the root is 0 */
    AddedToken *tokens; /* by node; the id is NOT_FOUND where no token ends */
    bool is_first_byte[256];
    unsigned first_byte_count;
    uint8_t first_byte;
} AddedTokens;

typedef struct {
    size_t start, end;
    uint32_t id;
} AddedMatch;

/* Takes those tokens whose NORMALIZED flag equals `normalized`. */
bool added_init(AddedTokens *added, const uint8_t *classes, Strings contents, const AddedToken *tokens,
                uint32_t normalized);
void added_free(AddedTokens *added);
/* The first token from `from` on, leaving out those that have a flag in `ignored`. */
bool added_find(const AddedTokens *added, const uint8_t *text, size_t from, size_t size, uint32_t ignored,
                AddedMatch *match);

#endif
