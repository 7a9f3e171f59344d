#include "base/lexicon.h"

#include "base/bits.h"

enum { FIRST_SLOTS = 1024 };

static uint32_t hash_of(const uint8_t *string, size_t size) {
    uint64_t hash = size, tail = 0;
    for (; size >= 8; string += 8, size -= 8) {
        hash = scatter(hash ^ load64(string));
        hash ^= hash >> 32;
    }
    while (size) tail = tail << 8 | string[--size];
    return (uint32_t)(scatter(scatter(hash) ^ tail ^ tail >> 29) >> 32);
}

/* The slot that holds the string, or the free one where it belongs. */
static uint64_t *slot_of(const Lexicon *lexicon, const uint8_t *string, size_t size, uint32_t hash) {
    Strings strings = lexicon_strings(lexicon);
    for (size_t at = hash;; at++) {
        uint64_t *slot = &lexicon->slots[at & lexicon->mask];
        if (!*slot) return slot;
        uint32_t number = (uint32_t)*slot - 1;
        if (*slot >> 32 == hash && string_size(strings, number) == size &&
            memcmp(string_at(strings, number), string, size) == 0)
            return slot;
    }
}

static bool double_slots(Lexicon *lexicon) {
    size_t old_count = lexicon->slots ? lexicon->mask + 1 : 0;
    size_t mask = (old_count ? 2 * old_count : FIRST_SLOTS) - 1;
    uint64_t *slots = calloc(mask + 1, sizeof *slots);
    if (!slots) return false;
    for (size_t i = 0; i < old_count; i++) {
        if (!lexicon->slots[i]) continue;
        size_t at = (size_t)(lexicon->slots[i] >> 32);
        while (slots[at & mask]) at++;
        slots[at & mask] = lexicon->slots[i];
    }
    free(lexicon->slots);
    lexicon->slots = slots;
    lexicon->mask = mask;
    return true;
}

uint32_t lexicon_find(const Lexicon *lexicon, const uint8_t *string, size_t size) {
    if (!lexicon->slots) return NOT_FOUND;
    return (uint32_t)*slot_of(lexicon, string, size, hash_of(string, size)) - 1;
}

uint32_t lexicon_add(Lexicon *lexicon, const uint8_t *string, size_t size) {
    if (2 * lexicon->count >= lexicon->mask && !double_slots(lexicon)) return NOT_FOUND;
    uint32_t hash = hash_of(string, size);
    uint64_t *slot = slot_of(lexicon, string, size, hash);
    if (*slot) return (uint32_t)*slot - 1;

    if (lexicon->count >= INT32_MAX || !longs_reserve(&lexicon->bounds, 2) ||
        !bytes_extend(&lexicon->bytes, string, size))
        return NOT_FOUND;
    lexicon->bounds.data[0] = 0;
    lexicon->bounds.data[++lexicon->count] = lexicon->bytes.size;
    lexicon->bounds.size = lexicon->count + 1;
    *slot = (uint64_t)hash << 32 | lexicon->count;
    return (uint32_t)lexicon->count - 1;
}

void lexicon_free(Lexicon *lexicon) {
    free(lexicon->bytes.data);
    free(lexicon->bounds.data);
    free(lexicon->slots);
    *lexicon = (Lexicon){0};
}
