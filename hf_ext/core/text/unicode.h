/* Characters of valid UTF-8, and their classes. The table, a byte a code point, is unicode.py's. */
#ifndef HF_EXT_UNICODE_H
#define HF_EXT_UNICODE_H

#include "base/arrays.h"

enum { CODE_POINTS = 0x110000 };

enum {
    LETTER = 1 << 0,    /* \p{L} */
    NUMBER = 1 << 1,    /* \p{N} */
    SPACE = 1 << 2,     /* \s */
    UPPERISH = 1 << 3,  /* a letter or mark that is not lower case */
    LOWERISH = 1 << 4,  /* a letter or mark that is not upper or title case */
    DIGIT = 1 << 5,     /* what the Digits step isolates, which is not quite \p{N} */
    WORD_CHAR = 1 << 6, /* \w, as added tokens with `single_word` see it */
    UNSTABLE = 1 << 7,  /* NFC may change it, move it, or join it to what precedes */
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

static inline bool write_char(Bytes *out, uint32_t code) {
    static const uint8_t LEADS[] = {0x00, 0xC0, 0xE0, 0xF0};
    unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    uint8_t bytes[4] = {(uint8_t)(LEADS[more] | code >> 6 * more)};
    for (unsigned i = 1; i <= more; i++) bytes[i] = 0x80 | (code >> 6 * (more - i) & 0x3F);
    return bytes_extend(out, bytes, more + 1);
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

#endif
