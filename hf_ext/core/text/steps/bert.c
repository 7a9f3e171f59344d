/* BertNormalizer in one pass: clean, put spaces around Chinese characters, strip accents, lower the case.
 * The step's table has the classes of just those parts that are switched on. */
#include "text/steps/step.h"

enum {
    DELETED = 1 << 0,
    BLANKED = 1 << 1,
    CHINESE = 1 << 2,
    DECOMPOSES = 1 << 3,
    ACCENT = 1 << 4,
    MOVABLE = 1 << 5, /* NFD sorts it among the marks next to it */
    CAPITAL = 1 << 6,
};
enum { FIRST_SYLLABLE = 0xAC00, FIRST_LEAD = 0x1100, FIRST_VOWEL = 0x1161, BEFORE_TAILS = 0x11A7 };
enum { VOWELS = 21, TAILS = 28, SYLLABLES = 19 * VOWELS * TAILS };
enum { STRETCH = 4096, MOST_GROWTH = 6 }; /* bytes of the source at a time, and of the result for each */
enum { USUAL_GROWTH = 8 };                /* bytes that few characters exceed, with their spaces */

static uint8_t *put_syllable(uint32_t number, uint8_t *out) {
    out = put_char(out, FIRST_LEAD + number / (VOWELS * TAILS));
    out = put_char(out, FIRST_VOWEL + number / TAILS % VOWELS);
    return number % TAILS ? put_char(out, BEFORE_TAILS + number % TAILS) : out;
}

/* Sets `*movable` if it writes a mark whose place depends on its neighbours. */
static uint8_t *put_folded(const Step *step, uint32_t code, uint8_t *out, bool *movable) {
    uint8_t class = step->classes[code];
    if (class & DECOMPOSES) {
        if (code - FIRST_SYLLABLE < SYLLABLES) return put_syllable(code - FIRST_SYLLABLE, out);
        uint32_t second = pairs_get(&step->facts, code, SECOND_PART);
        out = put_folded(step, pairs_get(&step->facts, code, FIRST_PART), out, movable);
        return second == NO_VALUE ? out : put_folded(step, second, out, movable);
    }
    if (class & ACCENT) return out;
    *movable |= (class & MOVABLE) != 0;
    if (!(class & CAPITAL)) return put_char(out, code);
    uint32_t tail = pairs_get(&step->facts, code, LOWER_CASE_TAIL);
    out = put_char(out, pairs_get(&step->facts, code, LOWER_CASE));
    return tail == NO_VALUE ? out : put_char(out, tail);
}

/* Whether no mark can be, or come to be, next to source[start:end]. */
static bool stands_alone(const Step *step, const Text *text, size_t start, size_t end) {
    uint8_t near = start ? class_at(step->classes, text->bytes, previous_char(text->bytes, start)) : 0;
    if (end < text->size) near |= class_at(step->classes, text->bytes, end);
    return !(near & (DELETED | DECOMPOSES | MOVABLE));
}

/* For the character at source[start:end]. */
static uint8_t *put_changed(const Step *step, Rewrite *r, size_t start, size_t end, uint32_t code,
                            uint8_t *out) {
    uint8_t class = step->classes[code];
    if (class & DELETED) return out;
    if (class & (BLANKED | CHINESE)) *out++ = ' ';
    if (class & BLANKED) return out;
    bool movable = false;
    out = put_folded(step, code, out, &movable);
    if (class & CHINESE) *out++ = ' ';
    if (movable && !stands_alone(step, &r->source, start, end)) r->refused = true;
    return out;
}

/* Writes a block as if it were all printable ASCII, and returns how many of its first bytes are. */
static inline size_t put_ascii(const uint8_t *restrict block, uint8_t *restrict out, uint8_t shift) {
    uint8_t others[BLOCK];
    for (size_t i = 0; i < BLOCK; i++) {
        out[i] = block[i] + ((uint8_t)(block[i] - 'A') < 26 ? shift : 0);
        others[i] = !is_printable_ascii(block[i]);
    }
    return leading_zeros_of(others);
}

/* Writes a whole block, though `count` may be less. */
static inline uint32_t *put_origins(const Text *text, size_t at, size_t count, uint32_t *origins) {
    if (text->origins) memcpy(origins, text->origins + at, BLOCK * sizeof *origins);
    else
        for (uint32_t i = 0, first = (uint32_t)(text->start + at); i < BLOCK; i++) origins[i] = first + i;
    return origins + count;
}

static inline uint32_t *repeat_origin(uint32_t origin, size_t count, uint32_t *origins) {
    for (size_t i = 0; i < USUAL_GROWTH; i++) origins[i] = origin;
    for (size_t i = USUAL_GROWTH; i < count; i++) origins[i] = origin;
    return origins + count;
}

/* Writes the characters that start from `*from` to before `end`, and returns the place after them.
 * Unless NULL, `origins` gets the origin of each byte that is written. */
static inline uint8_t *put_stretch(const Step *step, Rewrite *r, size_t *from, size_t end, uint8_t *out,
                                   uint32_t *origins) {
    const uint8_t *text = r->source.bytes, *classes = step->classes,
                  shift = classes['A'] & CAPITAL ? 'a' - 'A' : 0;
    size_t at = *from;
    while (at < end) {
        size_t start = at;
        bool has_block = end - at >= BLOCK;
        if (has_block && text[at + 1] < 0x80 && is_printable_ascii(text[at])) {
            at += put_ascii(text + at, out, shift);
            out += at - start;
            if (origins) origins = put_origins(&r->source, start, at - start, origins);
            continue;
        }
        if (is_printable_ascii(text[at])) { /* alone, or too near the end for a block */
            *out++ = text[at] + ((uint8_t)(text[at] - 'A') < 26 ? shift : 0);
            if (origins) *origins++ = origin_of(&r->source, at);
            at++;
            continue;
        }
        uint32_t code = read_char(text, &at);
        uint8_t class = classes[code], *first = out;
        if (!has_block || class & ~CHINESE) {
            out = put_changed(step, r, start, at, code, out);
        } else {
            size_t padding = class == CHINESE;
            *out = ' ';
            memcpy(out + padding, text + start, 4);
            out += padding + at - start;
            *out = ' ';
            out += padding;
        }
        if (origins) origins = repeat_origin(origin_of(&r->source, start), (size_t)(out - first), origins);
    }
    *from = at;
    return out;
}

bool apply_bert(const Step *step, Rewrite *r) {
    const size_t size = r->source.size;
    Bytes *draft = &r->draft->bytes;
    Ints *origins = &r->draft->origins;
    if (!rewrite_cut(r, 0, size)) return false;
    for (size_t at = 0; at < size;) {
        size_t start = at, end = size - at < STRETCH ? size : at + STRETCH;
        size_t most = MOST_GROWTH * (end - start + BLOCK);
        if (!bytes_reserve(draft, most) || (r->with_origins && !ints_reserve(origins, most))) return false;
        uint8_t *out = draft->data + draft->size;
        out = r->with_origins ? put_stretch(step, r, &at, end, out, origins->data + origins->size)
                              : put_stretch(step, r, &at, end, out, NULL);
        draft->size = (size_t)(out - draft->data);
        if (r->with_origins) origins->size = draft->size;
        if (!watch_work(r->watch, at - start)) return false;
    }
    return true;
}
