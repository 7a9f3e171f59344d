/* Steps that rewrite a text: the normalizers, and the pre-tokenizers' marking of spaces. */
#ifndef HF_EXT_STEP_H
#define HF_EXT_STEP_H

#include "base/pairs.h"
#include "text/steps/rewrite.h"

/* kinds.py describes each kind, and the fields that it uses. */
typedef enum { NORMAL_FORM, BERT, CHARSMAP, REPLACE, STRIP, PREFIX, MARK_WORDS } StepKind;
enum {
    COMPOSES = 1,
    RUNS = 1,
    LEFT = 1,
    RIGHT = 2,
    UNLESS_THERE = 1,
    ONLY_AT_START = 2
}; /* flags, by kind */

/* One table holds the facts about characters. (a, b) gives the character that the two compose to.
 * These stand-ins for b, which are not code points, give the other facts about a. A decomposition
 * of more than two parts is a chain: its SECOND_PART is a number past all these, with parts of its own. */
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

bool apply_normal_form(const Step *step, Rewrite *rewrite);
bool apply_bert(const Step *step, Rewrite *rewrite);
bool charsmap_init(Step *step);
bool apply_charsmap(const Step *step, Rewrite *rewrite);
bool apply_replace(const Step *step, Rewrite *rewrite);
bool apply_strip(const Step *step, Rewrite *rewrite);
bool apply_prefix(const Step *step, Rewrite *rewrite);
bool apply_mark_words(const Step *step, Rewrite *rewrite);

#endif
