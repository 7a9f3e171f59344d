/* Texts to rows of ids, truncated and wrapped in special tokens, with offsets if asked. */
#ifndef HF_EXT_ENCODE_H
#define HF_EXT_ENCODE_H

#include "encode/words.h"

typedef struct {
    size_t limit;   /* ids kept from each text; SIZE_MAX keeps all */
    bool keep_last; /* truncate on the left */
    bool with_offsets, split_special_tokens;
    const uint32_t *prefix, *suffix;
    size_t prefix_count, suffix_count;
} RowOptions;

typedef struct {
    Ints ids;
    Ints offsets;   /* a start and an end for each id, in characters */
    Longs bounds;   /* row i is ids[bounds[i] : bounds[i + 1]] */
    bool rewritten; /* NFC changed a text, so the offsets are void */
    bool dropped;   /* a byte that has no token was left out, which voids them too */
} Rows;

typedef struct {
    const char *bytes;
    size_t size;
} Utf8;

/* Both fill zeroed Rows. */
bool encode_texts(WordEncoder *encoder, const Pretokenizer *pretokenizer, const RowOptions *options,
                  const Utf8 *texts, size_t count, Rows *rows, Watch *watch);
/* A row for each word, which is merged as it is. */
bool encode_each_word(WordEncoder *encoder, Strings words, Rows *rows, Watch *watch);
void rows_free(Rows *rows);

#endif
