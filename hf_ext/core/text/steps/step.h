/* Steps that rewrite a text: the normalizers, and the pre-tokenizers' marking of spaces.
 * For offsets, each byte of the result keeps its origin: a byte of the character that it came from. */
#ifndef HF_EXT_STEP_H
#define HF_EXT_STEP_H

#include "base/pairs.h"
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

/* kinds.py describes each kind, and the fields that it uses. */
typedef enum { NFC, BERT, CHARSMAP, REPLACE, STRIP, PREFIX, MARK_WORDS } StepKind;
enum { RUNS = 1, LEFT = 1, RIGHT = 2, UNLESS_THERE = 1, ONLY_AT_START = 2 }; /* flags, by kind */

/* One table holds the facts about characters. (a, b) gives the character that the two compose to.
 * These stand-ins for b, which are not code points, give the other facts about a. */
enum { FIRST_PART = CODE_POINTS, SECOND_PART, COMBINING_CLASS, LOWER_CASE, LOWER_CASE_TAIL };

typedef struct {
    uint32_t left, right, value;
} Fact;

typedef struct {
    StepKind kind;
    unsigned flags;
    const uint8_t *pattern, *content, *classes;
    size_t pattern_size, content_size;
    const Fact *fact_list;
    size_t fact_count;

    /* Made by step_init. */
    Pairs facts;
    bool *notable; /* CHARSMAP: for each character below U+10000, whether it needs a closer look */
    bool spares_printable_ascii;
} Step;

bool step_init(Step *step);
void step_free(Step *step);

bool apply_nfc(const Step *step, Rewrite *rewrite);
bool apply_bert(const Step *step, Rewrite *rewrite);
bool charsmap_init(Step *step);
bool apply_charsmap(const Step *step, Rewrite *rewrite);
bool apply_replace(const Step *step, Rewrite *rewrite);
bool apply_strip(const Step *step, Rewrite *rewrite);
bool apply_prefix(const Step *step, Rewrite *rewrite);
bool apply_mark_words(const Step *step, Rewrite *rewrite);

/* Runs steps in turn on `rewrite->source`, which becomes the result. The two drafts alternate. */
bool run_steps(const Step *steps, size_t count, Draft drafts[2], Rewrite *rewrite);

#endif
