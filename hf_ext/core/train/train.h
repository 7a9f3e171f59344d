/* Learning merges: the caller asks for the commonest pair, and decides whether to merge it. */
#ifndef HF_EXT_TRAIN_H
#define HF_EXT_TRAIN_H

#include "base/lexicon.h"
#include "base/watch.h"

typedef struct Trainer Trainer;

/* Word i is symbols[bounds[i] : bounds[i + 1]], and occurs counts[i] times. */
typedef struct {
    Strings spellings; /* by symbol; they break ties */
    const uint32_t *symbols;
    const uint64_t *bounds, *counts;
    size_t word_count;
} CountedWords;

typedef struct {
    uint32_t left, right;
    uint64_t count; /* 0 when no pair is left */
} Proposal;

/* The words must hold fewer than INT32_MAX symbols in all. */
Trainer *trainer_new(const CountedWords *words, Watch *watch);
void trainer_free(Trainer *trainer);
/* The commonest pair not yet proposed; of equals, the one whose spellings sort first. */
bool trainer_propose(Trainer *trainer, Proposal *proposal);
/* Joins the pair last proposed into the next unused symbol. */
bool trainer_merge(Trainer *trainer);

#endif
