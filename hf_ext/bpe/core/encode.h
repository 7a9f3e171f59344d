/* Texts to rows of ids, truncated and wrapped in special tokens, with offsets if asked. */
#ifndef HF_EXT_ENCODE_H
#define HF_EXT_ENCODE_H

#include "words.h"

typedef struct {
    size_t limit;   /* ids kept from each text; SIZE_MAX keeps all */
    bool keep_last; /* truncate on the left */
    bool with_offsets, split_special_tokens;
    const uint32_t *prefix, *suffix;
    size_t prefix_count, suffix_count;
} RowOptions;

/* What one thread needs to encode: its cache, and the rows since encoder_begin. */
typedef struct {
    Reader reader; /* first, so that a Reader pointer is also the Encoder's */
    WordEncoder words;
    RowOptions options;
    Ints ids;
    Ints offsets; /* a start and an end for each id, in characters; void once reader.rewritten */
    Longs bounds; /* row i is ids[bounds[i] : bounds[i + 1]] */
    const uint8_t *text;
    size_t row_start;
} Encoder;

/* The model must outlive the encoder. */
Encoder *encoder_new(const Model *model);
void encoder_free(Encoder *encoder);
bool encoder_begin(Encoder *encoder, const RowOptions *options);
bool encoder_add_text(Encoder *encoder, const Pretokenizer *pretokenizer, const uint8_t *text, size_t size);
/* A row for each word, which is merged as it is. */
bool encoder_add_words(Encoder *encoder, Strings words);
/* Gives back the memory of an unusually large call. */
void encoder_end(Encoder *encoder);

#endif
