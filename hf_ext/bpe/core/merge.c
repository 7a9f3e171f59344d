#include "merge.h"

/* Up to this size, scanning for the lowest rank beats a heap. */
enum { POSITION_BITS = 6, SHORT_SIZE = 1 << POSITION_BITS, LANES = 8 };
enum { NO_CANDIDATE = NO_RANK << POSITION_BITS };

static int32_t candidate(uint32_t rank, size_t at) { return (int32_t)(rank << POSITION_BITS | at); }

static void merge_short(const Model *model, const uint8_t *bytes, size_t size, Ints *out) {
    uint32_t ids[SHORT_SIZE];
    int32_t candidates[SHORT_SIZE + LANES];
    uint8_t next[SHORT_SIZE], previous[SHORT_SIZE + 1];
    for (size_t at = 0; at < size; at++) {
        ids[at] = model->byte_ids[bytes[at]];
        next[at] = (uint8_t)(at + 1);
        previous[at + 1] = (uint8_t)at;
        if (at) candidates[at - 1] = candidate(model->byte_pair_ranks[bytes[at - 1] << 8 | bytes[at]], at - 1);
    }
    for (size_t lane = 0; lane < LANES; lane++) candidates[size - 1 + lane] = NO_CANDIDATE;

    for (;;) {
        int32_t best = NO_CANDIDATE;
        for (size_t at = 0; at + 1 < size; at++) best = candidates[at] < best ? candidates[at] : best;
        if (best >= NO_CANDIDATE) break;
        size_t at = best & (SHORT_SIZE - 1), gone = next[at], after = next[gone];
        uint32_t id = ids[at] = model->merged[best >> POSITION_BITS];
        next[at] = (uint8_t)after;
        previous[after] = (uint8_t)at;
        candidates[gone] = NO_CANDIDATE;
        candidates[at] = after < size ? candidate(pairs_get(&model->ranks, id, ids[after]), at) : NO_CANDIDATE;
        if (at > 0) {
            size_t before = previous[at];
            candidates[before] = candidate(pairs_get(&model->ranks, ids[before], id), before);
        }
    }
    for (size_t at = 0; at < size; at = next[at]) out->data[out->size++] = ids[at];
}

typedef struct {
    uint32_t id, previous, next;
    uint32_t rank; /* of the merge with the next symbol; a heap entry with another rank is stale */
} Symbol;

static bool heap_push(Longs *heap, uint64_t entry) {
    if (!longs_push(heap, entry)) return false;
    size_t at = heap->size - 1;
    for (; at && heap->data[(at - 1) / 2] > entry; at = (at - 1) / 2) heap->data[at] = heap->data[(at - 1) / 2];
    heap->data[at] = entry;
    return true;
}

static uint64_t heap_pop(Longs *heap) {
    uint64_t *entries = heap->data, lowest = entries[0], last = entries[--heap->size];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->size; at = child) {
        child += entries[child + 1] < entries[child]; /* at worst `last`, still in its old place */
        if (last <= entries[child]) break;
        entries[at] = entries[child];
    }
    entries[at] = last;
    return lowest;
}

static bool rank_symbol(const Model *model, Symbol *symbols, uint32_t at, size_t size, Longs *heap) {
    Symbol *symbol = &symbols[at];
    symbol->rank = symbol->next < size ? pairs_get(&model->ranks, symbol->id, symbols[symbol->next].id) : NO_RANK;
    return symbol->rank == NO_RANK || heap_push(heap, (uint64_t)symbol->rank << 32 | at);
}

static bool merge_symbols(const Model *model, Symbol *symbols, size_t size, Longs *heap) {
    for (uint32_t at = 0; at < size; at++)
        if (!rank_symbol(model, symbols, at, size, heap)) return false;
    while (heap->size) {
        uint64_t entry = heap_pop(heap);
        uint32_t at = (uint32_t)entry;
        Symbol *symbol = &symbols[at];
        if (symbol->rank != entry >> 32) continue;
        symbol->id = model->merged[symbol->rank];
        symbols[symbol->next].rank = NO_RANK;
        symbol->next = symbols[symbol->next].next;
        if (symbol->next < size) symbols[symbol->next].previous = at;
        if (!rank_symbol(model, symbols, at, size, heap)) return false;
        if (at > 0 && !rank_symbol(model, symbols, symbol->previous, size, heap)) return false;
    }
    return true;
}

static bool merge_long(const Model *model, const uint8_t *bytes, size_t size, Ints *out) {
    Symbol *symbols = size < UINT32_MAX ? calloc(size, sizeof *symbols) : NULL;
    if (!symbols) return false;
    for (uint32_t at = 0; at < size; at++) symbols[at] = (Symbol){model->byte_ids[bytes[at]], at - 1, at + 1, 0};
    Longs heap = {0};
    bool ok = merge_symbols(model, symbols, size, &heap);
    for (size_t at = 0; ok && at < size; at = symbols[at].next) out->data[out->size++] = symbols[at].id;
    free(heap.data);
    free(symbols);
    return ok;
}

bool merge_bytes(const Model *model, const uint8_t *bytes, size_t size, Ints *out) {
    if (size > SHORT_SIZE) return merge_long(model, bytes, size, out);
    merge_short(model, bytes, size, out);
    return true;
}
