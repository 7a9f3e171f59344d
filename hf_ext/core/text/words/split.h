/* Cutting text into words, as pre-tokenizers do, with no regex engine. */
#ifndef HF_EXT_SPLIT_H
#define HF_EXT_SPLIT_H

#include "text/unicode.h"
#include "text/words/classify.h"

/* The regexes stand in patterns.py, in this order. Those from WHITESPACE on leave the whitespace out. */
typedef enum {
    GPT2,
    GPT2_DIGITS,
    QWEN,
    LLAMA3,
    GPT_OSS,
    DEEPSEEK,
    LETTER_RUNS,
    BEFORE_SPACES,
    WHITESPACE,
    BERT_WORDS,
    WORD_RUNS,
    PATTERN_COUNT
} Pattern;

enum { MOST_WANTED = 1024, MOST_WORDS = MOST_WANTED + WINDOW + 1 };

typedef struct {
    const uint8_t *classes;
    Pattern pattern;
    Classifier classify; /* NULL leaves every word to match_word */
    const uint8_t *glue; /* BEFORE_SPACES: by byte, whether a space after it stays in the same word */
} Splitter;

/* Word i is text[starts[i] : ends[i]]. */
typedef struct {
    const uint32_t *starts;
    uint32_t *ends;
    size_t count;
    uint32_t own_starts[MOST_WORDS], cuts[1 + MOST_WORDS]; /* where words touch, cuts serve as both */
} Words;

/* match.c: the size of the word that starts a text. It is not empty, nor starts with what is left out. */
size_t match_word(const Splitter *splitter, const uint8_t *text, size_t size);
/* match.c: the size of the 's, 're, ... that starts the text, or 0. */
size_t match_contraction(const uint8_t *text, size_t size, bool any_case);

/* split.c: finds words until they cover `wanted` bytes, or the text. Returns how many they do cover. */
size_t split_words(const Splitter *splitter, const uint8_t *text, size_t size, size_t wanted, Words *words);

#endif
