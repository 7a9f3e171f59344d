#include "text/nfc.h"

#define TOP_BITS UINT64_C(0x8080808080808080)

/* A character being normalized is its combining class, position and code point in one number,
 * so that sorting numbers is a stable sort by class. */
enum { POSITION_SHIFT = 21, CLASS_SHIFT = 56 };

static uint32_t code_of(uint64_t item) { return item & ((1u << POSITION_SHIFT) - 1); }
static unsigned class_of(uint64_t item) { return (unsigned)(item >> CLASS_SHIFT); }

size_t find_unstable(const Normalizer *nfc, const uint8_t *text, size_t at, size_t size) {
    while (at < size) {
        if (size - at >= 8 && !(load64(text + at) & TOP_BITS)) {
            at += 8;
            continue;
        }
        size_t start = at;
        if (nfc->classes[read_char(text, &at)] & UNSTABLE) return start;
    }
    return size;
}

static bool decompose(const Normalizer *nfc, uint32_t code, Longs *run) {
    uint32_t first = pairs_get(&nfc->facts, code, FIRST_PART);
    if (first != NO_VALUE) {
        uint32_t second = pairs_get(&nfc->facts, code, SECOND_PART);
        return decompose(nfc, first, run) && (second == NO_VALUE || decompose(nfc, second, run));
    }
    uint64_t class = pairs_get(&nfc->facts, code, COMBINING_CLASS);
    if (class == NO_VALUE) class = 0;
    return longs_push(run, class << CLASS_SHIFT | (uint64_t)run->size << POSITION_SHIFT | code);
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

static void compose(const Normalizer *nfc, Longs *run) {
    uint64_t *starter = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < run->size; i++) {
        uint64_t item = run->data[i];
        if (starter) {
            const uint64_t *previous = &run->data[kept - 1];
            bool blocked = previous != starter && class_of(*previous) >= class_of(item);
            uint32_t joined = blocked ? NO_VALUE : pairs_get(&nfc->facts, code_of(*starter), code_of(item));
            if (joined != NO_VALUE) {
                *starter = joined;
                continue;
            }
        }
        if (!class_of(item)) starter = &run->data[kept];
        run->data[kept++] = item;
    }
    run->size = kept;
}

/* Normalizes the character at `*at` together with the unstable ones that follow it. */
static bool normalize_run(const Normalizer *nfc, const uint8_t *text, size_t *at, size_t size, Longs *run,
                          Bytes *out) {
    run->size = 0;
    do {
        if (!decompose(nfc, read_char(text, at), run)) return false;
    } while (*at < size && class_at(nfc->classes, text, *at) & UNSTABLE);
    order_marks(run);
    compose(nfc, run);
    for (size_t i = 0; i < run->size; i++)
        if (!write_char(out, code_of(run->data[i]))) return false;
    return true;
}

bool normalize(const Normalizer *nfc, const uint8_t *text, size_t size, Bytes *out) {
    Longs run = {0};
    bool ok = true;
    out->size = 0;
    for (size_t at = 0; ok && at < size;) {
        size_t start = find_unstable(nfc, text, at, size);
        if (at < start && start < size) start = previous_char(text, start);
        ok = bytes_extend(out, text + at, start - at);
        at = start;
        if (ok && at < size) ok = normalize_run(nfc, text, &at, size, &run, out);
    }
    free(run.data);
    return ok;
}
