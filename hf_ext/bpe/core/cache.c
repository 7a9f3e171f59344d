#include "cache.h"

enum {
    SLOTS = 1 << CACHE_BITS,
    MOST_USED = SLOTS / 8 * 5,
    MOST_SPILLED = 1 << 20,
    MOST_LONG_BYTES = 1 << 20,
    CACHE_LINE = 64,
};

bool cache_init(Cache *cache) {
    if (!(cache->block = calloc(SLOTS * sizeof(Slot) + CACHE_LINE, 1))) return false;
    cache->slots = (Slot *)((uint8_t *)cache->block + (CACHE_LINE - (uintptr_t)cache->block % CACHE_LINE));
    return true;
}

void cache_free(Cache *cache) {
    free(cache->block);
    lexicon_free(&cache->long_words);
    free(cache->long_places.data);
    free(cache->spilled.data);
}

static void forget_long_words(Cache *cache) {
    lexicon_free(&cache->long_words);
    cache->long_places.size = 0;
}

static void make_room(Cache *cache) {
    if (cache->long_words.bytes.size > MOST_LONG_BYTES) forget_long_words(cache);
    if (cache->used < MOST_USED && cache->spilled.size < MOST_SPILLED) return;
    forget_long_words(cache);
    memset(cache->slots, 0, SLOTS * sizeof(Slot));
    cache->used = cache->spilled.size = 0;
}

/* The slot that holds the key, or the free one where it belongs. */
static Slot *slot_of(const Cache *cache, Key key) {
    size_t at = home_of(key);
    while (!same_key(cache->slots[at].key, key) && cache->slots[at].count) at = (at + 1) % SLOTS;
    return &cache->slots[at];
}

bool cache_recall(const Cache *cache, const uint8_t *word, size_t size, size_t readable, Ints *out) {
    if (size <= KEY_SIZE) {
        const Slot *slot = slot_of(cache, key_of(word, size, readable));
        copy_slot(cache, slot, out->data + out->size);
        out->size += slot->count;
        return slot->count != 0;
    }
    uint32_t number = size <= LONGEST_CACHED ? lexicon_find(&cache->long_words, word, size) : NOT_FOUND;
    if (number == NOT_FOUND) return false;
    uint64_t place = cache->long_places.data[number];
    return ints_extend(out, cache->spilled.data + (place >> 8), place & 0xFF);
}

bool cache_store(Cache *cache, const uint8_t *word, size_t size, size_t readable, const uint32_t *ids,
                 size_t count) {
    if (size > LONGEST_CACHED) return true;
    make_room(cache);
    uint32_t place = (uint32_t)cache->spilled.size;
    bool spills = size > KEY_SIZE || count > INLINE_IDS;
    if (spills && !(ints_reserve(&cache->spilled, count + COPY_SLACK) && ints_extend(&cache->spilled, ids, count)))
        return false;
    if (size > KEY_SIZE) {
        return longs_reserve(&cache->long_places, 1) && lexicon_add(&cache->long_words, word, size) != NOT_FOUND &&
               longs_push(&cache->long_places, (uint64_t)place << 8 | count);
    }
    Key key = key_of(word, size, readable);
    Slot *slot = slot_of(cache, key);
    *slot = (Slot){key, {place}, (uint32_t)count};
    for (size_t i = 0; !spills && i < count; i++) slot->ids[i] = ids[i];
    cache->used++;
    return true;
}
