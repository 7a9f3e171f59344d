/* BPE itself: join the neighbours of lowest rank, leftmost first, until no merge applies.
 * A piece is at least one byte, and all its bytes are in the vocabulary. */
#ifndef HF_EXT_MERGE_H
#define HF_EXT_MERGE_H

#include "models/bpe/model.h"
#include "base/watch.h"

/* Up to SHORT_SIZE, a scan finds the lowest rank. Longer pieces need a heap to stay near-linear. */
enum { POSITION_BITS = 6, LANE_SIZE = 1 << POSITION_BITS, SHORT_SIZE = LANE_SIZE - 2, MOST_LANES = 24 };

/* A short piece being merged. Its symbols are a linked list, each at the place of its first byte,
 * counted from 1. A symbol that merges with nothing stands at each end, so no step tests for one. */
typedef struct {
    uint32_t ids[LANE_SIZE];
    int32_t candidates[LANE_SIZE]; /* the rank of the merge with the next symbol, then the position */
    uint8_t next[LANE_SIZE], previous[LANE_SIZE];
    size_t size;
    size_t count; /* of the ids, which merge_lanes leaves at the front */
} Lane;

void lane_load(const Model *model, Lane *lane, const uint8_t *bytes, size_t size);
/* Merging waits for memory at every step, so several pieces take each step together.
 * That makes the whole encoder 1.3 times as fast on new English, and up to 1.6 times on Chinese. */
void merge_lanes(const Model *model, Lane *lanes, size_t count);
/* Appends the ids of a piece of any size. */
bool merge_long(const Model *model, const uint8_t *bytes, size_t size, Ints *out, Watch *watch);

#endif
