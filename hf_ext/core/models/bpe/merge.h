/* BPE itself: join the neighbours of lowest rank, leftmost first, until no merge applies. */
#ifndef HF_EXT_MERGE_H
#define HF_EXT_MERGE_H

#include "models/bpe/bpe.h"

/* Up to SHORT_SIZE, a scan finds the lowest rank. Longer pieces need a heap to stay near-linear. */
enum { POSITION_BITS = 6, LANE_SIZE = 1 << POSITION_BITS, SHORT_SIZE = LANE_SIZE - 2, MOST_LANES = 48 };

/* A short piece being merged. Its symbols are a linked list, each where it first stood,
 * counted from 1. A symbol that merges with nothing stands at each end, so no step tests for one. */
typedef struct {
    uint32_t ids[LANE_SIZE];
    int32_t candidates[LANE_SIZE]; /* the rank of the merge with the next symbol, then the position */
    uint8_t next[LANE_SIZE], previous[LANE_SIZE];
    size_t size;
} Lane;

/* For at least one byte, all of which have tokens. */
void lane_load_bytes(const Bpe *bpe, Lane *lane, const uint8_t *bytes, size_t size);
/* For ids that are already in the lane. */
void lane_load_ids(const Bpe *bpe, Lane *lane, size_t count);
/* Writes the lane's ids, and returns their number. */
size_t lane_unload(const Lane *lane, uint32_t *ids);
/* Merging waits for memory at every step, so several pieces take each step together.
 * That makes the whole encoder 1.3 times as fast on new English, and up to 1.6 times on Chinese. */
void merge_lanes(const Bpe *bpe, Lane *lanes, size_t count);
/* Merges one or more ids in place, and lowers their count. */
bool merge_long(const Bpe *bpe, uint32_t *ids, size_t *count, Watch *watch);

#endif
