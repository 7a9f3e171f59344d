/* Characters of valid UTF-8, and their classes. The table, a byte a code point, is unicode.py's. */
#ifndef HF_EXT_UNICODE_H
#define HF_EXT_UNICODE_H

#include "base/arrays.h"
#include "base/bits.h"

enum { CODE_POINTS = 0x110000, LONGEST_TEXT = INT32_MAX };

enum {
    LETTER = 1 << 0,    /* \p{L} */
    NUMBER = 1 << 1,    /* \p{N} */
    SPACE = 1 << 2,     /* \s */
    UPPERISH = 1 << 3,  /* a letter or mark that is not lower case */
    LOWERISH = 1 << 4,  /* a letter or mark that is not upper or title case */
    APART = 1 << 5,     /* by pattern: the Digits step's digits, BERT's punctuation, or \p{P} and \p{S} */
    WORD_CHAR = 1 << 6, /* \w, as added tokens with `single_word` see it */
    UNSTABLE = 1 << 7,  /* the normal form may change it, move it, or join it to what precedes */
};

static inline bool is_continuation(uint8_t byte) { return (byte & 0xC0) == 0x80; }

/* Reads the character at `*at`, and moves past it. */
static inline uint32_t read_char(const uint8_t *text, size_t *at) {
    const uint8_t *b = text + *at;
    if (b[0] < 0x80) {
        *at += 1;
        return b[0];
    }
    if (b[0] < 0xE0) {
        *at += 2;
        return (b[0] & 0x1Fu) << 6 | (b[1] & 0x3Fu);
    }
    if (b[0] < 0xF0) {
        *at += 3;
        return (b[0] & 0x0Fu) << 12 | (b[1] & 0x3Fu) << 6 | (b[2] & 0x3Fu);
    }
    *at += 4;
    return (b[0] & 0x07u) << 18 | (b[1] & 0x3Fu) << 12 | (b[2] & 0x3Fu) << 6 | (b[3] & 0x3Fu);
}

/* Writes a character, and returns the place after it. */
static inline uint8_t *put_char(uint8_t *out, uint32_t code) {
    if (code >= 0x10000) {
        *out++ = (uint8_t)(0xF0 | code >> 18);
        *out++ = 0x80 | (code >> 12 & 0x3F);
    } else if (code >= 0x800) {
        *out++ = (uint8_t)(0xE0 | code >> 12);
    }
    if (code >= 0x80) *out++ = code >= 0x800 ? 0x80 | (code >> 6 & 0x3F) : (uint8_t)(0xC0 | code >> 6);
    *out++ = code >= 0x80 ? 0x80 | (code & 0x3F) : (uint8_t)code;
    return out;
}

static inline size_t next_char(const uint8_t *text, size_t at) {
    read_char(text, &at);
    return at;
}

static inline size_t previous_char(const uint8_t *text, size_t at) {
    do at--;
    while (is_continuation(text[at]));
    return at;
}

static inline uint8_t class_at(const uint8_t *classes, const uint8_t *text, size_t at) {
    return classes[read_char(text, &at)];
}

static inline bool is_printable_ascii(uint8_t byte) { return (uint8_t)(byte - ' ') <= '~' - ' '; }

/* A loop over this many bytes, with no branch in it, compiles to vector instructions. */
enum { BLOCK = 16 };

/* How many of a block's first bytes are zero. */
static inline size_t leading_zeros_of(const uint8_t block[BLOCK]) {
    uint64_t low = load64(block), high = load64(block + 8);
    return low ? lowest_bit(low) / 8 : high ? 8 + lowest_bit(high) / 8 : BLOCK;
}

#endif
