/* The ids of pieces that the model has already encoded. One thread uses a cache at a time; a full one starts
 * afresh. */
#ifndef HF_EXT_CACHE_H
#define HF_EXT_CACHE_H

#include "base/arrays.h"
#include "base/bits.h"

enum {
    KEY_SIZE = 15, /* a piece up to this size is its own key */
    LONGEST_CACHED = 127,
    INLINE_IDS = 3,
    CACHE_BITS = 18, /* 8 MB of slots */
    COPY_BLOCK = 8,  /* ids are copied in blocks, so every array of ids has this much spare room */
};

/* A short piece's bytes and then zeros, or a longer one's hash. The last byte is the size.
 * All zeros marks a free slot. */
typedef struct {
    uint64_t low, high;
} Key;
/* Keeps a part of a word apart from a whole word with the same bytes. */
#define PART_OF_A_WORD (UINT64_C(1) << 63)

typedef struct {
    Key key;
    /* The ids, if they fit and the piece is short. Otherwise their place in `spilled`, and then the
     * place of a long piece's bytes in `spellings`. */
    uint32_t ids[INLINE_IDS];
    uint16_t count;
    bool spills, is_lossy; /* a lossy one spills, so that only those need be asked */
} Slot;

typedef struct {
    Slot *slots;
    size_t used;
    Ints spilled;
    Bytes spellings;
} Cache;

bool cache_init(Cache *cache);
void cache_free(Cache *cache);
void cache_clear(Cache *cache);
/* Clears a full cache. Slots stay valid until the next call, before which a few thousand may be taken. */
void cache_make_room(Cache *cache);
/* The piece's slot, or the free one where it belongs. */
Slot *cache_find(const Cache *cache, Key key, const uint8_t *piece, size_t size);
bool cache_take(Cache *cache, Slot *slot, Key key, const uint8_t *piece, size_t size);
bool cache_fill(Cache *cache, Slot *slot, const uint32_t *ids, size_t count, bool is_lossy);
Key long_key(const uint8_t *piece, size_t size);

/* `readable` bytes may be read from `piece`. */
static inline Key short_key(const uint8_t *piece, size_t size, size_t readable) {
    static const uint8_t KEEP[32] = {255, 255, 255, 255, 255, 255, 255, 255,
                                     255, 255, 255, 255, 255, 255, 255, 255};
    uint8_t padded[16];
    if (readable < sizeof padded) {
        memset(padded, 0, sizeof padded);
        piece = memcpy(padded, piece, size);
    }
    const uint8_t *keep = KEEP + 16 - size;
    return (Key){load64(piece) & load64(keep), (load64(piece + 8) & load64(keep + 8)) | (uint64_t)size << 56};
}

static inline bool same_key(Key a, Key b) { return ((a.low ^ b.low) | (a.high ^ b.high)) == 0; }

static inline size_t home_of(Key key) {
    return (size_t)(scatter(key.low ^ scatter(key.high) ^ key.low >> 29) >> (64 - CACHE_BITS));
}

/* Writes the slot's ids, and up to COPY_BLOCK more that mean nothing. */
static inline void copy_slot(const Cache *cache, const Slot *slot, uint32_t *out, bool *dropped) {
    memcpy(out, (const uint8_t *)slot + sizeof(Key), sizeof(Slot) - sizeof(Key));
    if (!slot->spills) return;
    *dropped |= slot->is_lossy;
    for (size_t at = 0; at < slot->count; at += COPY_BLOCK)
        memcpy(out + at, cache->spilled.data + slot->ids[0] + at, COPY_BLOCK * sizeof *out);
}

#endif
