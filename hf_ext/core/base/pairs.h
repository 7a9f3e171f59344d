/* A fixed-size map from a pair of small numbers to a third, eight bytes an entry. */
#ifndef HF_EXT_PAIRS_H
#define HF_EXT_PAIRS_H

#include "base/arrays.h"
#include "base/bits.h"
#include "base/pages.h"

enum { PAIR_KEY_BITS = 21, PAIR_VALUE_BITS = 22 };
enum { NO_VALUE = (1 << PAIR_VALUE_BITS) - 1 }; /* above every value that can be stored */
#define EMPTY_PAIR_SLOT UINT64_MAX              /* whose value bits read as NO_VALUE */

typedef struct {
    uint64_t *slots;
    size_t mask;
    unsigned shift;
} Pairs;

static inline bool pairs_init(Pairs *pairs, size_t most) {
    unsigned bits = 4;
    while (((size_t)1 << bits) < 2 * most) bits++;
    pairs->mask = ((size_t)1 << bits) - 1;
    pairs->shift = 64 - bits;
    pairs->slots = table_new(sizeof(uint64_t) << bits);
    if (pairs->slots) memset(pairs->slots, 0xFF, sizeof(uint64_t) << bits);
    return pairs->slots != NULL;
}

static inline uint64_t pair_key(uint32_t left, uint32_t right) {
    return (uint64_t)left << PAIR_KEY_BITS | right;
}

static inline uint64_t *pair_slot(const Pairs *pairs, uint64_t key) {
    size_t at = (size_t)(scatter(key) >> pairs->shift);
    while (pairs->slots[at] >> PAIR_VALUE_BITS != key && pairs->slots[at] != EMPTY_PAIR_SLOT)
        at = (at + 1) & pairs->mask;
    return &pairs->slots[at];
}

static inline uint32_t pairs_get(const Pairs *pairs, uint32_t left, uint32_t right) {
    return *pair_slot(pairs, pair_key(left, right)) & NO_VALUE;
}

static inline void pairs_set(Pairs *pairs, uint32_t left, uint32_t right, uint32_t value) {
    uint64_t key = pair_key(left, right);
    *pair_slot(pairs, key) = key << PAIR_VALUE_BITS | value;
}

#endif
