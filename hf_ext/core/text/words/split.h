/* Cutting text into words, as the split patterns of byte-level tokenizers do, with no regex engine. */
#ifndef HF_EXT_SPLIT_H
#define HF_EXT_SPLIT_H

#include "text/classify.h"
#include "text/unicode.h"

/* The regexes stand in patterns.py, in this order. */
typedef enum { GPT2, GPT2_DIGITS, QWEN, LLAMA3, GPT_OSS, WHITESPACE, PATTERN_COUNT } Pattern;

typedef struct {
    const uint8_t *classes;
    Pattern pattern;
    Classifier classify; /* NULL leaves every word to match_word */
} Splitter;

/* match.c: the size of the first word of a text that is not empty. */
size_t match_word(const Splitter *splitter, const uint8_t *text, size_t size);
/* match.c: the size of the 's, 're, ... that starts the text, or 0. */
size_t match_contraction(const uint8_t *text, size_t size, bool any_case);

/* split.c: writes where each word ends, until the words cover `wanted` bytes or the text.
 * `ends` has room for wanted + WINDOW items. Returns their number. */
size_t split_words(const Splitter *splitter, const uint8_t *text, size_t size, size_t wanted, size_t *ends);

#endif
