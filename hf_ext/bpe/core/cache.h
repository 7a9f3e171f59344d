/* The ids of words already merged. One thread uses a cache at a time; a full one starts afresh. */
#ifndef HF_EXT_CACHE_H
#define HF_EXT_CACHE_H

#include "bits.h"
#include "lexicon.h"

enum {
    KEY_SIZE = 15,    /* a word up to this size is its own key */
    LONGEST_CACHED = 128,
    INLINE_IDS = 3,
    CACHE_BITS = 18,  /* 8 MB of slots */
    COPY_SLACK = 16,  /* ids are copied in blocks, so every array of ids has this much spare room */
};

/* A word's bytes, then zeros, with the size in the last byte. All zeros marks a free slot. */
typedef struct { uint64_t low, high; } Key;

typedef struct {
    Key key;
    uint32_t ids[INLINE_IDS]; /* with more ids than fit, the first is their place in `spilled` */
    uint32_t count;
} Slot;

typedef struct {
    void *block;
    Slot *slots; /* inside `block`, aligned so that no slot straddles two cache lines */
    size_t used;
    Lexicon long_words;
    Longs long_places; /* by word: its place in `spilled`, then its count in the low byte */
    Ints spilled;
} Cache;

bool cache_init(Cache *cache);
void cache_free(Cache *cache);
/* Appends the word's ids if they are known. `out` has room for an id a byte, and COPY_SLACK. */
bool cache_recall(const Cache *cache, const uint8_t *word, size_t size, size_t readable, Ints *out);
bool cache_store(Cache *cache, const uint8_t *word, size_t size, size_t readable, const uint32_t *ids,
                 size_t count);

/* A longer word gets a key that no slot holds. */
static inline Key key_of(const uint8_t *word, size_t size, size_t readable) {
    static const uint8_t KEEP[32] = {255, 255, 255, 255, 255, 255, 255, 255,
                                     255, 255, 255, 255, 255, 255, 255, 255};
    uint8_t padded[16];
    if (readable < sizeof padded) {
        memset(padded, 0, sizeof padded);
        word = memcpy(padded, word, size);
    }
    size_t kept = size <= KEY_SIZE ? size : KEY_SIZE + 1;
    const uint8_t *keep = KEEP + 16 - kept;
    return (Key){load64(word) & load64(keep), (load64(word + 8) & load64(keep + 8)) | (uint64_t)kept << 56};
}

static inline bool same_key(Key a, Key b) { return ((a.low ^ b.low) | (a.high ^ b.high)) == 0; }

static inline size_t home_of(Key key) {
    return (size_t)(scatter(key.low ^ scatter(key.high) ^ key.low >> 29) >> (64 - CACHE_BITS));
}

/* Writes the slot's ids, and up to COPY_SLACK more that mean nothing. */
static inline void copy_slot(const Cache *cache, const Slot *slot, uint32_t *out) {
    if (slot->count <= INLINE_IDS) memcpy(out, (const uint8_t *)slot + sizeof(Key), sizeof(Slot) - sizeof(Key));
    else memcpy(out, cache->spilled.data + slot->ids[0], COPY_SLACK * sizeof *out);
}

#endif
