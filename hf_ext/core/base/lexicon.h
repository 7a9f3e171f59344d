/* A set of byte strings that numbers them in the order they came. A zeroed struct is empty. */
#ifndef HF_EXT_LEXICON_H
#define HF_EXT_LEXICON_H

#include "base/arrays.h"

#define NOT_FOUND UINT32_MAX

/* Byte strings end to end: string i is bytes[bounds[i] : bounds[i + 1]]. Owns nothing. */
typedef struct {
    const uint8_t *bytes;
    const uint64_t *bounds;
    size_t count;
} Strings;

typedef struct {
    Bytes bytes;
    Longs bounds;
    uint64_t *slots; /* the hash's top half, then the string's number plus one; 0 is free */
    size_t mask, count;
} Lexicon;

uint32_t lexicon_find(const Lexicon *lexicon, const uint8_t *string, size_t size);
/* The string's number, old or new; NOT_FOUND if memory ran out. */
uint32_t lexicon_add(Lexicon *lexicon, const uint8_t *string, size_t size);
void lexicon_free(Lexicon *lexicon);

static inline Strings lexicon_strings(const Lexicon *lexicon) {
    return (Strings){lexicon->bytes.data, lexicon->bounds.data, lexicon->count};
}

static inline const uint8_t *string_at(Strings strings, size_t i) {
    return strings.bytes + strings.bounds[i];
}

static inline size_t string_size(Strings strings, size_t i) {
    return (size_t)(strings.bounds[i + 1] - strings.bounds[i]);
}

#endif
