/* Every symbol of every word is a cell that names the pair which starts there, and every pair lists
 * its cells. A merge visits only those. All the occurrences of a pair appear in one step, the one
 * that makes its newer symbol, so its list is written once and its count only falls. */
#include "train/train.h"

#include "base/bits.h"

#define END_OF_WORD UINT32_MAX
enum { NO_PAIR = -1, LOOK_AHEAD = 8 };

typedef struct {
    int32_t pair; /* below zero in cells that were merged away: at both ends of such a run, -length */
    uint32_t word;
} Cell;

typedef struct {
    uint64_t count;
    uint32_t left, right; /* the last symbol of a word pairs with END_OF_WORD */
    uint32_t first, size; /* its cells in `places`, of which some may have moved on to other pairs */
} Pair;

typedef struct {
    uint64_t count; /* when it was queued */
    int32_t pair;
} Entry;

struct Trainer {
    Cell *cells;
    size_t cell_count;
    uint64_t *word_counts;
    struct {
        Pair *data;
        size_t size, capacity;
    } pairs;
    Ints places, changed;

    Bytes spellings;
    Longs spelling_bounds;
    /* By symbol: the pair that it last formed before, and after, a new symbol. Slot 0 is END_OF_WORD's. */
    Ints before, after;

    /* Only pairs that reach `floor` are queued: most are too rare to be worth sorting. */
    struct {
        Entry *data;
        size_t size, capacity;
    } queue;
    uint64_t floor;
    int32_t proposed;
};

static Strings spellings_of(const Trainer *t) {
    return (Strings){t->spellings.data, t->spelling_bounds.data, t->spelling_bounds.size - 1};
}

static int compare_symbols(const Trainer *t, uint32_t a, uint32_t b) {
    Strings spellings = spellings_of(t);
    size_t a_size = string_size(spellings, a), b_size = string_size(spellings, b);
    int order = memcmp(string_at(spellings, a), string_at(spellings, b), a_size < b_size ? a_size : b_size);
    return order ? order : (a_size > b_size) - (a_size < b_size);
}

static bool comes_first(const Trainer *t, Entry a, Entry b) {
    if (a.count != b.count) return a.count > b.count;
    const Pair *x = &t->pairs.data[a.pair], *y = &t->pairs.data[b.pair];
    int order = compare_symbols(t, x->left, y->left);
    return (order ? order : compare_symbols(t, x->right, y->right)) < 0;
}

static bool enqueue(Trainer *t, int32_t pair) {
    Entry entry = {t->pairs.data[pair].count, pair};
    if (entry.count < t->floor || t->pairs.data[pair].right == END_OF_WORD) return true;
    Entry *heap = grown(t->queue.data, &t->queue.capacity, t->queue.size + 1, sizeof *heap);
    if (!heap) return false;
    t->queue.data = heap;
    size_t at = t->queue.size++;
    for (; at && comes_first(t, entry, heap[(at - 1) / 2]); at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = entry;
    return true;
}

static Entry dequeue(Trainer *t) {
    Entry *heap = t->queue.data, first = heap[0], last = heap[--t->queue.size];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < t->queue.size; at = child) {
        if (child + 1 < t->queue.size && comes_first(t, heap[child + 1], heap[child])) child++;
        if (!comes_first(t, heap[child], last)) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

/* A pair that has been proposed has an empty list. */
static bool lower_floor(Trainer *t) {
    t->floor = t->floor / 4 + 1;
    for (size_t pair = 0; pair < t->pairs.size; pair++)
        if (t->pairs.data[pair].size && !enqueue(t, (int32_t)pair)) return false;
    return true;
}

bool trainer_propose(Trainer *t, Proposal *proposal) {
    if (t->proposed != NO_PAIR) t->pairs.data[t->proposed].size = 0;
    t->proposed = NO_PAIR;
    *proposal = (Proposal){0};
    while (t->queue.size || t->floor > 1) {
        if (!t->queue.size) {
            if (!lower_floor(t)) return false;
            continue;
        }
        Entry entry = dequeue(t);
        const Pair *pair = &t->pairs.data[entry.pair];
        if (pair->count == entry.count) {
            t->proposed = entry.pair;
            *proposal = (Proposal){pair->left, pair->right, pair->count};
            break;
        }
        if (!enqueue(t, entry.pair)) return false;
    }
    return true;
}

static int32_t new_pair(Trainer *t, uint32_t left, uint32_t right) {
    Pair *pairs = grown(t->pairs.data, &t->pairs.capacity, t->pairs.size + 1, sizeof *pairs);
    if (pairs) t->pairs.data = pairs;
    if (!pairs || t->pairs.size == INT32_MAX) return NO_PAIR;
    pairs[t->pairs.size] = (Pair){.left = left, .right = right};
    return (int32_t)t->pairs.size++;
}

/* Writes the lists of the pairs from `first_pair` on. `cells` are all that may hold one, left to
 * right; NULL stands for every cell. */
static bool list_cells(Trainer *t, size_t first_pair, const uint32_t *cells, size_t count) {
    if (t->places.size + count >= UINT32_MAX || !ints_reserve(&t->places, count)) return false;
    for (size_t i = 0; i < count; i++) t->pairs.data[t->cells[cells ? cells[i] : i].pair].size++;
    for (Pair *pair = t->pairs.data + first_pair; pair < t->pairs.data + t->pairs.size; pair++) {
        pair->first = (uint32_t)t->places.size;
        t->places.size += pair->size;
        pair->size = 0;
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t at = cells ? cells[i] : (uint32_t)i;
        Pair *pair = &t->pairs.data[t->cells[at].pair];
        t->places.data[pair->first + pair->size++] = at;
    }
    return true;
}

/* Moves a cell to the pair (left, right), of which one is the new symbol. `known` remembers that
 * pair, unless it dates from an earlier step. */
static bool move_cell(Trainer *t, uint32_t at, uint32_t left, uint32_t right, uint32_t *known,
                      size_t first_new) {
    if (*known < first_new) {
        int32_t made = new_pair(t, left, right);
        if (made == NO_PAIR) return false;
        *known = (uint32_t)made;
    }
    Cell *cell = &t->cells[at];
    uint64_t count = t->word_counts[cell->word];
    t->pairs.data[cell->pair].count -= count;
    t->pairs.data[*known].count += count;
    bool already_moved = (size_t)cell->pair >= first_new;
    cell->pair = (int32_t)*known;
    return already_moved || ints_push(&t->changed, at);
}

/* The next cell that is in use, or the end of all cells. */
static uint32_t cell_after(const Trainer *t, uint32_t at) {
    return at + 1 < t->cell_count && t->cells[at + 1].pair < 0 ? at + 1 - t->cells[at + 1].pair : at + 1;
}

static bool merge_at(Trainer *t, uint32_t at, uint32_t symbol, size_t first_new) {
    Cell *cells = t->cells;
    if (at > 0) {
        uint32_t previous = at - 1 + (cells[at - 1].pair < 0 ? cells[at - 1].pair : 0);
        uint32_t left = t->pairs.data[cells[previous].pair].left;
        if (cells[previous].word == cells[at].word &&
            !move_cell(t, previous, left, symbol, &t->before.data[left + 1], first_new))
            return false;
    }
    uint32_t gone = cell_after(t, at), next = cell_after(t, gone);
    Pair *following = &t->pairs.data[cells[gone].pair];
    uint32_t right = following->right;
    following->count -= t->word_counts[cells[at].word];
    cells[gone].pair = cells[at + 1].pair = cells[next - 1].pair = -(int32_t)(next - at - 1);
    return move_cell(t, at, symbol, right, &t->after.data[right + 1], first_new);
}

static bool add_symbol(Trainer *t) {
    return longs_push(&t->spelling_bounds, t->spellings.size) && ints_push(&t->before, 0) &&
           ints_push(&t->after, 0);
}

static bool spell_again(Trainer *t, uint32_t symbol) {
    size_t size = string_size(spellings_of(t), symbol);
    return bytes_reserve(&t->spellings, size) &&
           bytes_extend(&t->spellings, string_at(spellings_of(t), symbol), size);
}

bool trainer_merge(Trainer *t) {
    if (t->proposed == NO_PAIR) return true;
    const Pair merged = t->pairs.data[t->proposed];
    const uint32_t symbol = (uint32_t)spellings_of(t).count, *places = t->places.data + merged.first;
    const size_t first_new = t->pairs.size;
    if (!spell_again(t, merged.left) || !spell_again(t, merged.right) || !add_symbol(t)) return false;

    t->changed.size = 0;
    for (size_t i = 0; i < merged.size; i++) {
        if (i + LOOK_AHEAD < merged.size) prefetch(&t->cells[places[i + LOOK_AHEAD]]);
        if (t->cells[places[i]].pair == t->proposed && !merge_at(t, places[i], symbol, first_new))
            return false;
    }
    if (!list_cells(t, first_new, t->changed.data, t->changed.size)) return false;
    for (size_t pair = first_new; pair < t->pairs.size; pair++)
        if (!enqueue(t, (int32_t)pair)) return false;
    return true;
}

static bool add_word(Trainer *t, const CountedWords *words, uint32_t word, Lexicon *seen, Watch *watch) {
    size_t end = (size_t)words->bounds[word + 1];
    for (size_t at = (size_t)words->bounds[word]; at < end; at++) {
        uint32_t sides[2] = {words->symbols[at], at + 1 < end ? words->symbols[at + 1] : END_OF_WORD};
        uint32_t pair = lexicon_add(seen, (const uint8_t *)sides, sizeof sides);
        if (pair == NOT_FOUND || (pair == t->pairs.size && new_pair(t, sides[0], sides[1]) == NO_PAIR))
            return false;
        t->cells[at] = (Cell){(int32_t)pair, word};
        t->pairs.data[pair].count += words->counts[word];
        if (!watch_work(watch, 1)) return false;
    }
    t->word_counts[word] = words->counts[word];
    return true;
}

static bool add_words(Trainer *t, const CountedWords *words, Watch *watch) {
    t->cell_count = (size_t)words->bounds[words->word_count];
    t->cells = calloc(t->cell_count + 1, sizeof *t->cells);
    t->word_counts = calloc(words->word_count + 1, sizeof *t->word_counts);
    bool ok = t->cells && t->word_counts && add_symbol(t);
    for (size_t i = 0; ok && i < words->spellings.count; i++)
        ok = bytes_extend(&t->spellings, string_at(words->spellings, i), string_size(words->spellings, i)) &&
             add_symbol(t);
    Lexicon seen = {0};
    for (uint32_t word = 0; ok && word < words->word_count; word++)
        ok = add_word(t, words, word, &seen, watch);
    lexicon_free(&seen);
    return ok && (!t->cell_count || list_cells(t, 0, NULL, t->cell_count));
}

Trainer *trainer_new(const CountedWords *words, Watch *watch) {
    Trainer *t = calloc(1, sizeof *t);
    if (t && add_words(t, words, watch)) {
        t->floor = UINT64_MAX;
        t->proposed = NO_PAIR;
        return t;
    }
    trainer_free(t);
    return NULL;
}

void trainer_free(Trainer *t) {
    if (!t) return;
    void *owned[] = {t->cells,        t->word_counts,    t->pairs.data,           t->places.data,
                     t->changed.data, t->spellings.data, t->spelling_bounds.data, t->before.data,
                     t->after.data,   t->queue.data};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) free(owned[i]);
    free(t);
}
