/* The Precompiled normalizer: SentencePiece's table of replacements, used as `tokenizers` uses it.
 *
 * A grapheme cluster under 6 bytes is looked up whole, and the shortest key that starts it replaces all
 * of it. Any other goes character by character. So only short clusters need to be found, and those are
 * CR LF, or a character with the marks that extend it. Where the longer rules of clusters might reach
 * into one, the text is refused.
 *
 * The table is a double-array trie in `pattern`, whose values point into `content`. kinds.py has
 * checked that no walk leaves either. */
#include "text/steps/step.h"

enum { EXTENDS = 1 << 0, PREPENDS = 1 << 1, CONTROL = 1 << 2 };
enum { LONGEST_WHOLE = 5, BASIC_PLANE = 0x10000, JOINER = 0x200D };

static uint32_t cell_at(const Step *step, size_t place) {
    uint32_t cell;
    memcpy(&cell, step->pattern + sizeof cell * place, sizeof cell);
    return cell;
}

static uint32_t label_of(uint32_t cell) { return cell & 0x800000FFu; }
static uint32_t offset_of(uint32_t cell) { return cell >> 10 << (cell & 0x200 ? 8 : 0); }
static bool ends_a_key(uint32_t cell) { return cell & 0x100; }

/* The replacement, ended by NUL, of the shortest key that starts these bytes; or NULL. */
static const uint8_t *look_up(const Step *step, const uint8_t *bytes, size_t size) {
    size_t place = offset_of(cell_at(step, 0));
    for (size_t i = 0; i < size && bytes[i]; i++) {
        uint32_t cell = cell_at(step, place ^= bytes[i]);
        if (label_of(cell) != bytes[i]) break;
        place ^= offset_of(cell);
        if (ends_a_key(cell)) return step->content + (cell_at(step, place) & INT32_MAX);
    }
    return NULL;
}

bool charsmap_init(Step *step) {
    if (!(step->notable = malloc(BASIC_PLANE))) return false;
    step->spares_printable_ascii = true;
    for (uint32_t code = 0; code < BASIC_PLANE; code++) {
        uint8_t bytes[4];
        step->notable[code] = code == '\r' || step->classes[code] & (EXTENDS | PREPENDS) ||
                              look_up(step, bytes, (size_t)(put_char(bytes, code) - bytes));
        if (step->notable[code] && code >= ' ' && code <= '~') step->spares_printable_ascii = false;
    }
    return true;
}

static size_t find_notable(const Step *step, const Text *text, size_t at) {
    while (at < text->size) {
        if (step->spares_printable_ascii && text->size - at >= BLOCK && is_printable_ascii(text->bytes[at])) {
            uint8_t others[BLOCK];
            for (size_t i = 0; i < BLOCK; i++) others[i] = !is_printable_ascii(text->bytes[at + i]);
            at += leading_zeros_of(others);
            continue;
        }
        size_t start = at;
        uint32_t code = read_char(text->bytes, &at);
        if (code >= BASIC_PLANE || step->notable[code]) return start;
    }
    return at;
}

/* Characters pair up with those that they replace, and any more share the last one's origin.
 * `*grown_to` is where the source last gave way to more characters than it had. */
static bool replace(Rewrite *r, size_t start, size_t end, const uint8_t *content, size_t *grown_to) {
    const uint8_t *source = r->source.bytes;
    if (!rewrite_cut(r, start, end)) return false;
    /* In these two places a deletion makes the library shift other characters' origins. */
    if (!*content && r->with_origins && (!r->draft->bytes.size || start == *grown_to)) r->refused = true;
    for (size_t at = start, size; *content; content += size) {
        size = next_char(content, 0);
        if (at == end) *grown_to = end;
        else at = next_char(source, at);
        if (!rewrite_put(r, content, size, previous_char(source, at))) return false;
    }
    return true;
}

static size_t cluster_end(const Step *step, const Text *text, size_t start) {
    const uint8_t *bytes = text->bytes;
    size_t end = next_char(bytes, start);
    if (class_at(step->classes, bytes, start) & CONTROL)
        return end + (bytes[start] == '\r' && end < text->size && bytes[end] == '\n');
    while (end < text->size && class_at(step->classes, bytes, end) & EXTENDS) end = next_char(bytes, end);
    return end;
}

/* Whether a character and its marks might lie in a longer cluster: after a prepended sign, or in a Hangul
 * syllable, an Indic conjunct or an emoji sequence. Of those, only © and ® are under three bytes. */
static bool is_in_doubt(const Step *step, const Text *text, size_t start, size_t end) {
    size_t at = start, last = previous_char(text->bytes, end);
    uint32_t base = read_char(text->bytes, &at);
    if (start && class_at(step->classes, text->bytes, previous_char(text->bytes, start)) & PREPENDS)
        return true;
    if (base < 0x800 && base != 0xA9 && base != 0xAE) return false;
    return (start && text->bytes[start - 1] >= 0x80) || read_char(text->bytes, &last) == JOINER;
}

/* A prepended sign joins what follows it, which matters only if a key starts with the sign. */
static bool may_start_a_key(const Step *step, const Text *text, size_t start) {
    size_t size = text->size - start;
    return look_up(step, text->bytes + start, size < LONGEST_WHOLE ? size : LONGEST_WHOLE);
}

bool apply_charsmap(const Step *step, Rewrite *r) {
    const Text *text = &r->source;
    const uint8_t *bytes = text->bytes, *content;
    size_t grown_to = 0;
    for (size_t at = 0, start, end; (start = find_notable(step, text, at)) < text->size; at = end) {
        if (start > at && class_at(step->classes, bytes, start) & EXTENDS &&
            !(class_at(step->classes, bytes, previous_char(bytes, start)) & CONTROL))
            start = previous_char(bytes, start);
        end = cluster_end(step, text, start);
        if (class_at(step->classes, bytes, start) & PREPENDS)
            r->refused |= may_start_a_key(step, text, start);
        if (end - start <= LONGEST_WHOLE && (content = look_up(step, bytes + start, end - start))) {
            r->refused |= next_char(bytes, start) < end && is_in_doubt(step, text, start, end);
            if (!replace(r, start, end, content, &grown_to)) return false;
            continue;
        }
        for (size_t next; start < end; start = next) {
            next = next_char(bytes, start);
            content = look_up(step, bytes + start, next - start);
            if (content && !replace(r, start, next, content, &grown_to)) return false;
        }
        if (!watch_work(r->watch, end - at)) return false;
    }
    return true;
}
