/* A text, and the edits that a step makes to it.
 * For offsets, each byte of the result keeps its origin: a byte of the character that it came from. */
#ifndef HF_EXT_REWRITE_H
#define HF_EXT_REWRITE_H

#include "base/watch.h"
#include "text/unicode.h"

/* Valid UTF-8. Owns nothing. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
    const uint32_t *origins; /* NULL in the caller's own text, and in copies when nobody asked */
    size_t start;            /* in the caller's text; of a copy, where its source started */
    bool is_copy;            /* which the next text will overwrite */
} Text;

static inline uint32_t origin_of(const Text *text, size_t at) {
    return text->origins ? text->origins[at] : (uint32_t)(text->start + at);
}

static inline Text part_of(const Text *text, size_t start, size_t end) {
    const uint32_t *origins = text->origins ? text->origins + start : NULL;
    return (Text){text->bytes + start, end - start, origins, text->start + start, text->is_copy};
}

/* Room for one rewritten text. A zeroed struct is empty. */
typedef struct {
    Bytes bytes;
    Ints origins;
} Draft;

/* One step at work on one text. A text that the step leaves alone is never copied. */
typedef struct {
    Text source;
    Draft *draft;
    size_t done; /* the source up to here is in the draft, or left out */
    bool with_origins, changed;
    bool refused; /* only the library can tell what this text becomes */
    Watch *watch;
} Rewrite;

/* Leaves out source[start:end]. What lies before it, and is not done yet, is kept. */
bool rewrite_cut(Rewrite *rewrite, size_t start, size_t end);
/* Appends bytes that stand for the character at `at` of the source. */
bool rewrite_put(Rewrite *rewrite, const uint8_t *bytes, size_t size, size_t at);
/* Gives the bytes of the draft that have no origin yet that of the character at `at`. */
bool rewrite_align(Rewrite *rewrite, size_t at);

#endif
