#include "models/bpe/merge.h"

#include "models/bpe/agenda.h"

enum { NO_CANDIDATE = NO_RANK << POSITION_BITS, NO_TOKEN = (1 << PAIR_KEY_BITS) - 1, SCAN_BLOCK = 16 };

static int32_t candidate(uint32_t rank, size_t at) { return (int32_t)(rank << POSITION_BITS | at); }

static void clear_lane(Lane *lane, size_t size) {
    lane->size = size;
    for (uint8_t at = 0; at < LANE_SIZE; at++) {
        lane->candidates[at] = NO_CANDIDATE;
        lane->next[at] = at + 1;
        lane->previous[at] = at - 1;
    }
    lane->ids[0] = lane->ids[size + 1] = NO_TOKEN;
}

void lane_load_bytes(const Bpe *bpe, Lane *lane, const uint8_t *bytes, size_t size) {
    clear_lane(lane, size);
    lane->ids[1] = bpe->byte_ids[bytes[0]];
    for (size_t at = 1; at < size; at++) {
        lane->ids[at + 1] = bpe->byte_ids[bytes[at]];
        lane->candidates[at] = candidate(bpe->byte_pair_ranks[bytes[at - 1] << 8 | bytes[at]], at);
    }
}

void lane_load_ids(const Bpe *bpe, Lane *lane, size_t count) {
    clear_lane(lane, count);
    for (size_t at = 1; at < count; at++)
        lane->candidates[at] = candidate(rank_of(&bpe->ranks, lane->ids[at], lane->ids[at + 1]), at);
}

size_t lane_unload(const Lane *lane, uint32_t *ids) {
    size_t count = 0;
    for (size_t at = 1; at <= lane->size; at = lane->next[at]) ids[count++] = lane->ids[at];
    return count;
}

static int32_t best_candidate(const Lane *lane) {
    int32_t best = NO_CANDIDATE;
    for (const int32_t *block = lane->candidates; block < lane->candidates + lane->size; block += SCAN_BLOCK)
        for (size_t at = 0; at < SCAN_BLOCK; at++) best = block[at] < best ? block[at] : best;
    return best;
}

/* A new pair whose rank is on its way from memory: first its bucket's pilot, then its slot. */
typedef struct {
    uint64_t key;
    const uint64_t *slot;
    int32_t *candidate;
} Lookup;

static inline Lookup start_lookup(const Ranks *ranks, Lane *lane, size_t at, uint32_t left, uint32_t right) {
    uint64_t key = pair_key(left, right);
    prefetch(pilot_of(ranks, key));
    lane->candidates[at] = (int32_t)at;
    return (Lookup){key, NULL, &lane->candidates[at]};
}

static inline void make_merge(const Bpe *bpe, Lane *lane, int32_t best, Lookup *lookups) {
    uint8_t at = best & (LANE_SIZE - 1), gone = lane->next[at];
    uint8_t before = lane->previous[at], after = lane->next[gone];
    uint32_t id = bpe->merged[best >> POSITION_BITS];
    lookups[0] = start_lookup(&bpe->ranks, lane, before, lane->ids[before], id);
    lookups[1] = start_lookup(&bpe->ranks, lane, at, id, lane->ids[after]);
    lane->ids[at] = id;
    lane->next[at] = after;
    lane->previous[after] = at;
    lane->candidates[gone] = NO_CANDIDATE;
}

/* Each loop asks for the memory that the next one reads. */
void merge_lanes(const Bpe *bpe, Lane *lanes, size_t count) {
    const Ranks ranks = bpe->ranks;
    Lane *busy[MOST_LANES];
    int32_t best[MOST_LANES];
    Lookup lookups[2 * MOST_LANES];
    for (size_t i = 0; i < count; i++) busy[i] = &lanes[i];
    for (size_t left = count; left;) {
        size_t still = 0;
        for (size_t i = 0; i < left; i++) {
            int32_t found = best_candidate(busy[i]);
            prefetch(&bpe->merged[found < NO_CANDIDATE ? found >> POSITION_BITS : 0]);
            busy[still] = busy[i];
            best[still] = found;
            still += found < NO_CANDIDATE;
        }
        left = still;
        for (size_t i = 0; i < left; i++) make_merge(bpe, busy[i], best[i], &lookups[2 * i]);
        for (Lookup *l = lookups; l < lookups + 2 * left; l++) prefetch(l->slot = rank_slot(&ranks, l->key));
        for (Lookup *l = lookups; l < lookups + 2 * left; l++)
            *l->candidate |= candidate(rank_in(l->slot, l->key), 0);
    }
}

enum { MERGE_WORK = 16 };

typedef struct {
    uint32_t id, previous, next;
    uint32_t rank; /* of the merge with the next symbol; an agenda entry with another rank is stale */
} Symbol;

static bool rank_symbol(const Bpe *bpe, Symbol *symbols, uint32_t at, size_t size, Agenda *agenda) {
    Symbol *symbol = &symbols[at];
    symbol->rank = symbol->next < size ? rank_of(&bpe->ranks, symbol->id, symbols[symbol->next].id) : NO_RANK;
    return symbol->rank == NO_RANK || agenda_push(agenda, symbol->rank, at);
}

static bool merge_symbols(const Bpe *bpe, Symbol *symbols, size_t size, Agenda *agenda, Watch *watch) {
    for (uint32_t at = 0; at < size; at++)
        if (!rank_symbol(bpe, symbols, at, size, agenda) || !watch_work(watch, MERGE_WORK)) return false;
    while (agenda->heap.size) {
        if (!watch_work(watch, MERGE_WORK)) return false;
        uint64_t entry = agenda_pop(agenda);
        uint32_t at = (uint32_t)entry;
        Symbol *symbol = &symbols[at];
        if (symbol->rank != entry >> 32) continue;
        symbol->id = bpe->merged[symbol->rank];
        symbols[symbol->next].rank = NO_RANK;
        symbol->next = symbols[symbol->next].next;
        if (symbol->next < size) symbols[symbol->next].previous = at;
        if (!rank_symbol(bpe, symbols, at, size, agenda)) return false;
        if (at > 0 && !rank_symbol(bpe, symbols, symbol->previous, size, agenda)) return false;
    }
    return true;
}

bool merge_long(const Bpe *bpe, uint32_t *ids, size_t *count, Watch *watch) {
    /* At most two merges wait for each symbol, and they are numbered in 32 bits. */
    size_t size = *count;
    Symbol *symbols = size < UINT32_MAX / 2 ? calloc(size, sizeof *symbols) : NULL;
    if (!symbols) return false;
    bool ok = true;
    for (uint32_t at = 0; ok && at < size; at++) {
        symbols[at] = (Symbol){ids[at], at - 1, at + 1, 0};
        ok = watch_work(watch, 1);
    }
    Agenda agenda = {0};
    ok = ok && agenda_init(&agenda, size) && merge_symbols(bpe, symbols, size, &agenda, watch);
    *count = 0;
    for (size_t at = 0; ok && at < size; at = symbols[at].next) ids[(*count)++] = symbols[at].id;
    agenda_free(&agenda);
    free(symbols);
    return ok;
}
