/* Where a text may be cut, and how natural a cut is at each place. cuts_twin.py has the same rules. */
#ifndef HF_EXT_CUTS_H
#define HF_EXT_CUTS_H

#include "text/unicode.h"

typedef enum {
    NO_CUT,
    CHARACTER, /* inside a grapheme */
    GRAPHEME,
    JOINT,     /* after punctuation inside a word, as in a URL */
    IDEOGRAPH, /* before a letter of a script that has no spaces */
    WORD,
    CLAUSE,
    AFTER_HEADING,
    LIKELY_SENTENCE, /* a full stop, but a lower-case letter follows */
    SENTENCE,
    LINE,
    INNER_PARAGRAPH, /* a blank line inside fenced or indented text */
    PARAGRAPH,
    HEADING, /* of level 6; each level above it adds one */
    END = HEADING + 6,
} Strength;

/* One chunk may end at `end`, and the following one start at `next`. Only whitespace lies between. */
typedef struct {
    uint32_t end, next;
    Strength strength;
} Cut;

/* In order. A zeroed struct is empty, and its owner frees `data`. */
typedef struct {
    Cut *data;
    size_t size, capacity;
} Cuts;

/* Valid UTF-8, with a readable byte after it. The two tables are those of classes.py. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
    const uint32_t *classes; /* by code point */
    const uint8_t *notable;  /* by two bytes: whether they may start a line break or a punctuation mark */
} Prose;

size_t skip_blanks(const Prose *text, size_t at);
size_t skip_blanks_back(const Prose *text, size_t at);
/* The cut at the end of the grapheme that starts at `at`, or NO_CUT if that lies past `to`. */
Cut grapheme_cut(const Prose *text, size_t at, size_t to);

/* Each replaces `cuts` with those that end after `from`, which is not whitespace, and no later than `to`. */
bool find_word_cuts(const Prose *text, size_t from, size_t to, Cuts *cuts);
bool find_grapheme_cuts(const Prose *text, size_t from, size_t to, Cuts *cuts);
/* From CLAUSE up, to the END of a text that does not end in whitespace. */
bool find_strong_cuts(const Prose *text, size_t from, Cuts *cuts);

#endif
