#include "models/bpe/ranks.h"

enum { PAIRS_PER_BUCKET = 3, LARGEST_BUCKET = 32, NO_NEXT = NO_RANK };

/* The merges of each bucket as a linked list. */
typedef struct {
    const Merge *merges;
    uint32_t *firsts, *nexts;
    uint8_t *sizes;
} Buckets;

static uint64_t key_of(const Buckets *buckets, uint32_t rank) {
    return pair_key(buckets->merges[rank].left, buckets->merges[rank].right);
}

static bool sort_into_buckets(const Ranks *ranks, Buckets *buckets, size_t count) {
    memset(buckets->sizes, 0, (size_t)ranks->bucket_count);
    for (size_t bucket = 0; bucket < ranks->bucket_count; bucket++) buckets->firsts[bucket] = NO_NEXT;
    for (uint32_t rank = (uint32_t)count; rank--;) {
        uint64_t key = key_of(buckets, rank);
        size_t bucket = scaled(key * ranks->seed, ranks->bucket_count);
        uint32_t other = buckets->firsts[bucket];
        while (other != NO_NEXT && key_of(buckets, other) != key) other = buckets->nexts[other];
        if (other != NO_NEXT) continue;
        if (++buckets->sizes[bucket] > LARGEST_BUCKET) return false;
        buckets->nexts[rank] = buckets->firsts[bucket];
        buckets->firsts[bucket] = rank;
    }
    return true;
}

static bool place_bucket(Ranks *ranks, const Buckets *buckets, size_t bucket) {
    for (uint32_t pilot = 0; pilot <= UINT16_MAX; pilot++) {
        uint64_t *taken[LARGEST_BUCKET];
        size_t count = 0;
        for (uint32_t rank = buckets->firsts[bucket]; rank != NO_NEXT; rank = buckets->nexts[rank]) {
            uint64_t key = key_of(buckets, rank),
                     *slot = &ranks->slots[steered(ranks, key * ranks->seed, pilot)];
            if (*slot != EMPTY_PAIR_SLOT) break;
            *slot = key << PAIR_VALUE_BITS | rank;
            taken[count++] = slot;
        }
        ranks->pilots[bucket] = (uint16_t)pilot;
        if (count == buckets->sizes[bucket]) return true;
        while (count) *taken[--count] = EMPTY_PAIR_SLOT;
    }
    return false;
}

/* The largest go first, while there is most room. */
static bool place_buckets(Ranks *ranks, const Buckets *buckets) {
    memset(ranks->slots, 0xFF, (size_t)ranks->slot_count * sizeof *ranks->slots);
    for (size_t size = LARGEST_BUCKET; size > 0; size--)
        for (size_t bucket = 0; bucket < ranks->bucket_count; bucket++)
            if (buckets->sizes[bucket] == size && !place_bucket(ranks, buckets, bucket)) return false;
    return true;
}

bool ranks_init(Ranks *ranks, const Merge *merges, size_t count) {
    size_t bucket_count = count / PAIRS_PER_BUCKET + 1, slot_count = count + count / 4 + LARGEST_BUCKET;
    *ranks = (Ranks){table_new(slot_count * sizeof(uint64_t)), calloc(bucket_count, sizeof(uint16_t)),
                     slot_count, bucket_count, scatter(1)};
    Buckets buckets = {merges, calloc(bucket_count, sizeof(uint32_t)), calloc(count + 1, sizeof(uint32_t)),
                       malloc(bucket_count)};
    bool ok = ranks->slots && ranks->pilots && buckets.firsts && buckets.nexts && buckets.sizes;
    while (ok && !(sort_into_buckets(ranks, &buckets, count) && place_buckets(ranks, &buckets)))
        ranks->seed = scatter(ranks->seed); /* an unlucky hash: try another */
    free(buckets.firsts);
    free(buckets.nexts);
    free(buckets.sizes);
    return ok;
}

void ranks_free(Ranks *ranks) {
    table_free(ranks->slots);
    free(ranks->pilots);
}
