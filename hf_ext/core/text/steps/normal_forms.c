/* NFC, NFD, NFKC and NFKD, from tables that match the `tokenizers` library's. The step's facts say what
 * decomposes, and its classes which characters the form may change. */
#include "text/steps/step.h"

#define TOP_BITS UINT64_C(0x8080808080808080)

/* A character being normalized is one number, so that sorting numbers is a stable sort by class.
 * From the top: its combining class; its position, and once sorted how many characters of the source it
 * uses up; a bit that is set for the first part of a character; and its code point. */
enum { FIRST_SHIFT = 21, POSITION_SHIFT = 22, CLASS_SHIFT = 56 };

static uint32_t code_of(uint64_t item) { return item & ((1u << FIRST_SHIFT) - 1); }
static unsigned class_of(uint64_t item) { return (unsigned)(item >> CLASS_SHIFT); }
static uint64_t used_by(uint64_t item) { return (uint32_t)(item >> POSITION_SHIFT); }

static uint64_t item_of(uint64_t class, uint64_t number, uint32_t code) {
    return class << CLASS_SHIFT | number << POSITION_SHIFT | code;
}

static size_t find_unstable(const Step *step, const uint8_t *text, size_t at, size_t size) {
    while (at < size) {
        if (size - at >= 8 && !(load64(text + at) & TOP_BITS)) {
            at += 8;
            continue;
        }
        size_t start = at;
        if (step->classes[read_char(text, &at)] & UNSTABLE) return start;
    }
    return size;
}

static bool decompose(const Step *step, uint32_t code, uint64_t is_first, Longs *run) {
    uint32_t first = pairs_get(&step->facts, code, FIRST_PART);
    if (first != NO_VALUE) {
        uint32_t second = pairs_get(&step->facts, code, SECOND_PART);
        return decompose(step, first, is_first, run) &&
               (second == NO_VALUE || decompose(step, second, 0, run));
    }
    uint32_t class = pairs_get(&step->facts, code, COMBINING_CLASS);
    return longs_push(run, item_of(class == NO_VALUE ? 0 : class, run->size, code) | is_first << FIRST_SHIFT);
}

static int compare_items(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static void order_marks(Longs *run) {
    for (size_t start = 0, end; start < run->size; start = end + 1) {
        for (end = start; end < run->size && class_of(run->data[end]);) end++;
        if (end - start > 1) qsort(run->data + start, end - start, sizeof(uint64_t), compare_items);
    }
}

/* Turns the items' positions into counts of source characters, and joins what the form composes. */
static void compose(const Step *step, Longs *run) {
    uint64_t *starter = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < run->size; i++) {
        uint64_t item =
            item_of(class_of(run->data[i]), run->data[i] >> FIRST_SHIFT & 1, code_of(run->data[i]));
        if (starter) {
            const uint64_t *previous = &run->data[kept - 1];
            bool blocked = previous != starter && class_of(*previous) >= class_of(item);
            uint32_t joined = blocked ? NO_VALUE : pairs_get(&step->facts, code_of(*starter), code_of(item));
            if (joined != NO_VALUE) {
                *starter = item_of(0, used_by(*starter) + used_by(item), joined);
                continue;
            }
        }
        if (!class_of(item) && step->flags & COMPOSES) starter = &run->data[kept];
        run->data[kept++] = item;
    }
    run->size = kept;
}

/* As in `tokenizers`, origins are dealt out in order: a mark that moved takes that of its new place. */
static bool put_run(Rewrite *r, const Longs *run, size_t at) {
    for (size_t i = 0; i < run->size; i++) {
        uint8_t bytes[4];
        size_t size = (size_t)(put_char(bytes, code_of(run->data[i])) - bytes), used = used_by(run->data[i]);
        if (!rewrite_put(r, bytes, size, used ? at : previous_char(r->source.bytes, at))) return false;
        while (used--) at = next_char(r->source.bytes, at);
    }
    return true;
}

/* Normalizes the character at `*at` together with the unstable ones that follow it. */
static bool normalize_run(const Step *step, Rewrite *r, size_t *at, Longs *run) {
    const Text *text = &r->source;
    size_t start = *at;
    run->size = 0;
    do {
        if (!decompose(step, read_char(text->bytes, at), 1, run)) return false;
    } while (*at < text->size && class_at(step->classes, text->bytes, *at) & UNSTABLE);
    order_marks(run);
    compose(step, run);
    return rewrite_cut(r, start, *at) && put_run(r, run, start);
}

bool apply_normal_form(const Step *step, Rewrite *r) {
    const Text *text = &r->source;
    Longs run = {0};
    bool ok = true;
    for (size_t at = 0, found;
         ok && (found = find_unstable(step, text->bytes, at, text->size)) < text->size;) {
        at = found > at && step->flags & COMPOSES ? previous_char(text->bytes, found) : found;
        ok = normalize_run(step, r, &at, &run);
    }
    free(run.data);
    return ok;
}
