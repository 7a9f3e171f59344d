/* Cutting a text into chunks that fit a limit. pack_twin.py is the same algorithm, and explains it. */
#ifndef HF_EXT_PACK_H
#define HF_EXT_PACK_H

#include "chunk/cuts.h"
#include "encode/rows.h"

/* What the packer asks of a tokenizer. Special tokens are left out. */
typedef struct Ruler Ruler;
struct Ruler {
    bool (*count)(Ruler *ruler, Utf8 text, size_t *count);
    /* Appends the byte at which each token starts. */
    bool (*token_starts)(Ruler *ruler, Utf8 text, Ints *starts);
};

typedef struct {
    size_t start, end, tokens;
} Span;

/* A zeroed struct is empty, and its owner frees `data`. */
typedef struct {
    Span *data;
    size_t size, capacity;
} Spans;

typedef struct {
    Utf8 prefix;
    size_t limit; /* tokens of the prefix and a chunk together */
    size_t room;  /* what the prefix leaves of the limit; more than the overlap */
    size_t overlap;
} Sizes;

/* If one character alone is over the limit, the spans end with it. */
bool pack_chunks(Prose text, Ruler *ruler, Sizes sizes, Spans *spans);

#endif
