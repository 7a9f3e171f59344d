#include "encode/cache.h"

#include "base/pages.h"

enum { SLOTS = 1 << CACHE_BITS, MOST_USED = SLOTS / 8 * 5, MOST_SPILLED = 1 << 19, MOST_SPELLED = 1 << 21 };

bool cache_init(Cache *cache) {
    cache->slots = table_new(SLOTS * sizeof(Slot));
    return cache->slots && ints_reserve(&cache->spilled, COPY_BLOCK);
}

void cache_free(Cache *cache) {
    table_free(cache->slots);
    free(cache->spilled.data);
    free(cache->spellings.data);
}

void cache_clear(Cache *cache) {
    memset(cache->slots, 0, SLOTS * sizeof(Slot));
    cache->used = cache->spilled.size = cache->spellings.size = 0;
}

void cache_make_room(Cache *cache) {
    if (cache->used > MOST_USED || cache->spilled.size > MOST_SPILLED || cache->spellings.size > MOST_SPELLED)
        cache_clear(cache);
}

Key long_key(const uint8_t *piece, size_t size) {
    uint64_t hash = load64(piece + size - 8);
    for (size_t at = 0; at + 8 < size; at += 8) hash = scatter(hash ^ hash >> 32) ^ load64(piece + at);
    return (Key){hash, (uint64_t)size << 56};
}

Slot *cache_find(const Cache *cache, Key key, const uint8_t *piece, size_t size) {
    for (size_t at = home_of(key);; at = (at + 1) % SLOTS) {
        Slot *slot = &cache->slots[at];
        if (!slot->key.high) return slot;
        if (same_key(slot->key, key) &&
            (size <= KEY_SIZE || memcmp(cache->spellings.data + slot->ids[1], piece, size) == 0))
            return slot;
    }
}

bool cache_take(Cache *cache, Slot *slot, Key key, const uint8_t *piece, size_t size) {
    *slot = (Slot){.key = key, .ids = {0, (uint32_t)cache->spellings.size}, .spills = size > KEY_SIZE};
    cache->used++;
    return size <= KEY_SIZE || bytes_extend(&cache->spellings, piece, size);
}

bool cache_fill(Cache *cache, Slot *slot, const uint32_t *ids, size_t count, bool is_lossy) {
    slot->is_lossy = is_lossy;
    slot->count = (uint16_t)count;
    slot->spills |= count > INLINE_IDS || is_lossy;
    if (!slot->spills) {
        for (size_t i = 0; i < count; i++) slot->ids[i] = ids[i];
        return true;
    }
    slot->ids[0] = (uint32_t)cache->spilled.size;
    return ints_reserve(&cache->spilled, count + COPY_BLOCK) && ints_extend(&cache->spilled, ids, count);
}
