/* The small steps, which mostly move spaces about: replacing, stripping, prefixing and marking words. */
#include "text/steps/step.h"

static const uint8_t SPACE_MARK[] = {0xE2, 0x96, 0x81}; /* U+2581 */

static bool holds(const Text *text, size_t at, const uint8_t *bytes, size_t size) {
    return text->size - at >= size && memcmp(text->bytes + at, bytes, size) == 0;
}

/* As in `tokenizers`, the replacement takes the place of the match's last character. */
bool apply_replace(const Step *step, Rewrite *r) {
    const Text *text = &r->source;
    for (size_t at = 0; at < text->size;) {
        const uint8_t *found = memchr(text->bytes + at, step->pattern[0], text->size - at);
        if (!found) break;
        size_t start = (size_t)(found - text->bytes);
        at = start + 1;
        if (!holds(text, start, step->pattern, step->pattern_size)) continue;
        at = start + step->pattern_size;
        while (step->flags & RUNS && at < text->size && text->bytes[at] == step->pattern[0]) at++;
        if (!rewrite_cut(r, start, at) ||
            !rewrite_put(r, step->content, step->content_size, previous_char(text->bytes, at)))
            return false;
    }
    return true;
}

static size_t skip_spaces(const Step *step, const Text *text, size_t at) {
    while (at < text->size && class_at(step->classes, text->bytes, at) & SPACE)
        at = next_char(text->bytes, at);
    return at;
}

bool apply_strip(const Step *step, Rewrite *r) {
    const Text *text = &r->source;
    size_t start = step->flags & LEFT ? skip_spaces(step, text, 0) : 0, end = text->size;
    while (step->flags & RIGHT && end > start &&
           class_at(step->classes, text->bytes, previous_char(text->bytes, end)) & SPACE)
        end = previous_char(text->bytes, end);
    return end - start == text->size || (rewrite_cut(r, 0, start) && rewrite_cut(r, end, text->size));
}

bool apply_prefix(const Step *step, Rewrite *r) {
    if (step->flags & UNLESS_THERE && holds(&r->source, 0, step->content, step->content_size)) return true;
    if (step->flags & ONLY_AT_START && origin_of(&r->source, 0) > 0) return true;
    return rewrite_cut(r, 0, 0) && rewrite_put(r, step->content, step->content_size, 0);
}

/* Whether a byte may start U+2581, or whitespace other than U+0020. */
static inline uint8_t may_part_words(uint8_t byte) {
    return (byte < ' ') | (byte == 0xC2) | ((uint8_t)(byte - 0xE1) < 3);
}

static inline uint8_t needs_a_look(const uint8_t *byte) {
    return may_part_words(byte[0]) | ((byte[0] == ' ') & ((byte[1] == ' ') | may_part_words(byte[1])));
}

/* Skips words and the single spaces between them, which are already as they should be. */
static size_t skip_tidy(const Text *text, size_t at) {
    for (; at + BLOCK < text->size; at += BLOCK) {
        uint8_t found = 0;
        for (size_t i = 0; i < BLOCK; i++) found |= needs_a_look(text->bytes + at + i);
        if (found) break;
    }
    while (at + 1 < text->size && !needs_a_look(text->bytes + at)) at++;
    while (is_continuation(text->bytes[at])) at--;
    return at;
}

bool apply_mark_words(const Step *step, Rewrite *r) {
    const Text *text = &r->source;
    for (size_t at = 0; at < text->size;) {
        size_t word = skip_spaces(step, text, at);
        if (word == text->size) return rewrite_cut(r, at, word);
        bool is_marked = holds(text, word, SPACE_MARK, sizeof SPACE_MARK);
        size_t end = is_marked ? word + sizeof SPACE_MARK : word;
        if ((at == 0 || word > at || is_marked) &&
            !(rewrite_cut(r, at, end) && rewrite_put(r, (const uint8_t *)" ", 1, word)))
            return false;
        at = next_char(text->bytes, word);
        if (!r->with_origins && at < text->size) at = skip_tidy(text, at);
    }
    return true;
}
