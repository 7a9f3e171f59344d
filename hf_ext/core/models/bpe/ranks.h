/* The rank of each merge, in a perfect hash table: a lookup reads one slot and takes no branch.
 * Pairs fall into small buckets, and each bucket has a pilot that steers its pairs to free slots.
 * Against linear probing, the whole encoder is 3-15% faster. */
#ifndef HF_EXT_RANKS_H
#define HF_EXT_RANKS_H

#include "base/pairs.h"

enum { NO_RANK = NO_VALUE };

typedef struct {
    uint32_t left, right, merged;
} Merge;

typedef struct {
    uint64_t *slots; /* as in Pairs */
    uint16_t *pilots;
    uint64_t slot_count, bucket_count, seed;
} Ranks;

/* If a pair is listed twice, its last rank counts, as in `tokenizers`. */
bool ranks_init(Ranks *ranks, const Merge *merges, size_t count);
void ranks_free(Ranks *ranks);

/* The hash's top half, scaled to below `count`. */
static inline size_t scaled(uint64_t hash, uint64_t count) { return (size_t)((hash >> 32) * count >> 32); }

static inline size_t steered(const Ranks *ranks, uint64_t hash, uint64_t pilot) {
    return scaled(scatter(hash ^ scatter(pilot)), ranks->slot_count);
}

static inline const uint16_t *pilot_of(const Ranks *ranks, uint64_t key) {
    return &ranks->pilots[scaled(key * ranks->seed, ranks->bucket_count)];
}

/* The one slot that can hold the pair. */
static inline const uint64_t *rank_slot(const Ranks *ranks, uint64_t key) {
    return &ranks->slots[steered(ranks, key * ranks->seed, *pilot_of(ranks, key))];
}

static inline uint32_t rank_in(const uint64_t *slot, uint64_t key) {
    return (uint32_t)(*slot | (0 - (uint64_t)(*slot >> PAIR_VALUE_BITS != key))) & NO_RANK;
}

static inline uint32_t rank_of(const Ranks *ranks, uint32_t left, uint32_t right) {
    uint64_t key = pair_key(left, right);
    return rank_in(rank_slot(ranks, key), key);
}

#endif
