#include "chunk/cuts.h"

/* In the order of classes.py. */
enum {
    BLANK = 1 << 0,
    LINE_BREAK = 1 << 1,
    STOP = 1 << 2,
    PAUSE = 1 << 3,
    CLOSER = 1 << 4,
    OPENING_QUOTE = 1 << 5,
    LOWER = 1 << 6,
    DIGIT = 1 << 7,
    ALPHANUMERIC = 1 << 8,
    UNSPACED = 1 << 9,
    CONTROL = 1 << 10,
    EXTEND = 1 << 11,
    SPACING_MARK = 1 << 12,
    PREPEND = 1 << 13,
    PICTOGRAPH = 1 << 14,
    REGIONAL = 1 << 15,
    CONSONANT = 1 << 16,
    LINKER = 1 << 17,
    IN_CONJUNCT = 1 << 18,
    HANGUL_L = 1 << 19,
    HANGUL_V = 1 << 20,
    HANGUL_T = 1 << 21,
    HANGUL_LV = 1 << 22,
    HANGUL_LVT = 1 << 23,
    JOINER = 1 << 24,
    MARK = EXTEND | SPACING_MARK,
};
enum { LONGEST_HEADING = 256, HEADING_LEVELS = 6, SHORTEST_RULE = 3, LONGEST_ABBREVIATION = 4 }; /* bytes */

static uint32_t kind_at(const Prose *t, size_t at) {
    return at < t->size ? t->classes[read_char(t->bytes, &at)] : 0;
}

static uint32_t kind_before(const Prose *t, size_t at) {
    return at ? kind_at(t, previous_char(t->bytes, at)) : 0;
}

static bool push_cut(Cuts *cuts, size_t end, size_t next, Strength strength) {
    Cut *data = grown(cuts->data, &cuts->capacity, cuts->size + 1, sizeof *data);
    if (!data) return false;
    cuts->data = data;
    data[cuts->size++] = (Cut){(uint32_t)end, (uint32_t)next, strength};
    return true;
}

/* A space that carries a combining mark is part of a grapheme, and so is not whitespace. */
static bool is_blank(const Prose *t, size_t at) {
    uint32_t kind = kind_at(t, at);
    return kind & BLANK &&
           (kind & CONTROL || !(kind_at(t, next_char(t->bytes, at)) & MARK || kind_before(t, at) & PREPEND));
}

size_t skip_blanks(const Prose *t, size_t at) {
    while (is_blank(t, at)) at = next_char(t->bytes, at);
    return at;
}

size_t skip_blanks_back(const Prose *t, size_t at) {
    while (at && is_blank(t, previous_char(t->bytes, at))) at = previous_char(t->bytes, at);
    return at;
}

/* ---- Words and graphemes ---- */

/* What the next character must be to continue a grapheme, by the rules of Unicode's annex 29. */
static uint32_t hangul_after(uint32_t kind) {
    if (kind & HANGUL_L) return HANGUL_L | HANGUL_V | HANGUL_LV | HANGUL_LVT;
    if (kind & (HANGUL_V | HANGUL_LV)) return HANGUL_V | HANGUL_T;
    return kind & (HANGUL_T | HANGUL_LVT) ? HANGUL_T : 0;
}

Cut grapheme_cut(const Prose *t, size_t at, size_t to) {
    uint32_t first = kind_at(t, at), kind = first, next;
    bool in_emoji = false, in_conjunct = false, is_linked = false, half_a_flag = false;
    for (;; kind = next) {
        if ((at = next_char(t->bytes, at)) > to) return (Cut){0};
        next = kind_at(t, at);
        in_emoji = kind & PICTOGRAPH || (in_emoji && kind & EXTEND);
        in_conjunct = kind & CONSONANT || (in_conjunct && kind & (LINKER | IN_CONJUNCT));
        is_linked = in_conjunct && !(kind & CONSONANT) && (is_linked || kind & LINKER);
        half_a_flag = kind & REGIONAL && !half_a_flag;
        uint32_t continuing = MARK | hangul_after(kind) | (in_emoji && kind & JOINER ? PICTOGRAPH : 0) |
                              (is_linked ? CONSONANT : 0) | (half_a_flag ? REGIONAL : 0);
        if (at == t->size || (kind | next) & CONTROL || !(next & continuing || kind & PREPEND)) break;
    }
    size_t after = next & BLANK ? skip_blanks(t, at) : at;
    Strength strength = after > at || at == t->size                      ? WORD
                        : next & UNSPACED                                ? IDEOGRAPH
                        : next & ALPHANUMERIC && !(first & ALPHANUMERIC) ? JOINT
                                                                         : GRAPHEME;
    return (Cut){(uint32_t)at, (uint32_t)after, strength};
}

bool find_grapheme_cuts(const Prose *t, size_t from, size_t to, Cuts *cuts) {
    cuts->size = 0;
    for (Cut cut; from < t->size && (cut = grapheme_cut(t, from, to)).strength; from = cut.next)
        if (!push_cut(cuts, cut.end, cut.next, cut.strength)) return false;
    return true;
}

bool find_word_cuts(const Prose *t, size_t from, size_t to, Cuts *cuts) {
    cuts->size = 0;
    for (size_t at = from; at <= to;) {
        if (at == t->size) return push_cut(cuts, at, at, WORD);
        size_t end = at;
        if (!(t->classes[read_char(t->bytes, &at)] & BLANK) || !is_blank(t, end)) continue;
        if (!push_cut(cuts, end, at = skip_blanks(t, at), WORD)) return false;
    }
    return true;
}

/* ---- Lines and Markdown ---- */

typedef struct {
    const Prose *text;
    Cuts *cuts;
    size_t heading_end;  /* the line break that ends the latest heading */
    size_t fence_length; /* of the open code fence, or 0 */
    uint8_t fence;
} Scanner;

static size_t run_length(const Prose *t, size_t at, uint8_t byte) {
    size_t end = at;
    while (end < t->size && t->bytes[end] == byte) end++;
    return end - at;
}

/* The next \n or the text's end, or 0 if the line is too long for a heading. */
static size_t short_line_end(const Prose *t, size_t at) {
    size_t left = t->size - at;
    const uint8_t *end = memchr(t->bytes + at, '\n', left > LONGEST_HEADING ? LONGEST_HEADING + 1 : left);
    return end ? (size_t)(end - t->bytes) : left > LONGEST_HEADING ? 0 : t->size;
}

static void note_fence(Scanner *s, size_t at) {
    const Prose *t = s->text;
    uint8_t mark = t->bytes[at];
    size_t length = mark == '`' || mark == '~' ? run_length(t, at, mark) : 0;
    size_t end = length >= SHORTEST_RULE ? short_line_end(t, at) : 0;
    if (!end || memchr(t->bytes + at + length, mark, end - at - length)) return;
    if (!s->fence_length) {
        s->fence = mark;
        s->fence_length = length;
    } else if (mark == s->fence && length >= s->fence_length && skip_blanks(t, at + length) >= end) {
        s->fence_length = 0;
    }
}

/* The level of the heading that starts here, or 0. One that is underlined must open a paragraph. */
static size_t note_heading(Scanner *s, size_t at, bool opens_paragraph) {
    const Prose *t = s->text;
    if (s->fence_length || (at && t->bytes[at - 1] != '\n')) return 0;
    size_t level = run_length(t, at, '#');
    if (level > HEADING_LEVELS || at + level == t->size || t->bytes[at + level] != ' ') level = 0;
    size_t end = level || opens_paragraph ? short_line_end(t, at) : 0;
    if (!end) return 0;
    if (!level) {
        uint8_t mark = end < t->size ? t->bytes[end + 1] : 0;
        size_t length = mark == '=' || mark == '-' ? run_length(t, end + 1, mark) : 0;
        end += 1 + length;
        if (length < SHORTEST_RULE || (end < t->size && !(kind_at(t, end) & LINE_BREAK))) return 0;
        level = mark == '=' ? 1 : 2;
    }
    s->heading_end = end;
    return level;
}

/* A form feed or a paragraph separator counts twice. */
static size_t count_line_breaks(const Prose *t, size_t at, size_t end) {
    size_t count = 0;
    while (at < end) {
        uint32_t code = read_char(t->bytes, &at);
        if (t->classes[code] & LINE_BREAK && !(code == '\r' && t->bytes[at] == '\n'))
            count += code == '\f' || code == 0x2029 ? 2 : 1;
    }
    return count;
}

static bool cut_at_line_break(Scanner *s, size_t *at) {
    const Prose *t = s->text;
    size_t end = skip_blanks_back(t, *at), next = *at = skip_blanks(t, *at);
    if (next <= s->heading_end) return true;
    bool has_blank_line = count_line_breaks(t, end, next) > 1, follows_heading = end <= s->heading_end;
    bool is_inner = s->fence_length || !(kind_before(t, next) & LINE_BREAK);
    note_fence(s, next);
    size_t level = note_heading(s, next, has_blank_line);
    /* Lines in a row that start with # are more likely comments than headings. */
    Strength strength = follows_heading   ? (level && !has_blank_line ? LINE : AFTER_HEADING)
                        : level           ? (Strength)(HEADING + HEADING_LEVELS - level)
                        : !has_blank_line ? LINE
                        : is_inner        ? INNER_PARAGRAPH
                                          : PARAGRAPH;
    return push_cut(s->cuts, end, next, strength);
}

/* ---- Sentences and clauses ---- */

/* Whether a full stop follows an initial, a title, or the number of a list's item. */
static bool is_abbreviation(const Prose *t, size_t stop) {
    static const char *const TITLES[] = {"Dr",   "Fig", "Jr",  "Mr", "Mrs", "Ms",
                                         "Prof", "Sr",  "Sra", "St", "vs"};
    size_t start = stop, length = 0;
    for (; length <= LONGEST_ABBREVIATION && kind_before(t, start) & ALPHANUMERIC; length++)
        start = previous_char(t->bytes, start);
    if (!length || length > LONGEST_ABBREVIATION) return false;
    if (kind_at(t, start) & DIGIT) return !start || kind_before(t, start) & LINE_BREAK;
    if (length == 1)
        return t->bytes[start] < 0x80 &&
               !(start && (t->bytes[start - 1] == '\'' || t->bytes[start - 1] >= 0x80));
    for (size_t i = 0; i < sizeof TITLES / sizeof *TITLES; i++)
        if (strlen(TITLES[i]) == stop - start && !memcmp(TITLES[i], t->bytes + start, stop - start))
            return true;
    return false;
}

static bool cut_at_punctuation(Scanner *s, size_t *at) {
    const Prose *t = s->text;
    size_t first = *at, mark = first, end = first;
    for (uint32_t kind; (kind = kind_at(t, end)) & (STOP | PAUSE | CLOSER | OPENING_QUOTE);) {
        size_t after = next_char(t->bytes, end);
        if (kind & OPENING_QUOTE && !is_blank(t, after)) break; /* but German closes with one */
        if (kind & (STOP | PAUSE)) mark = end;
        end = after;
    }
    size_t next = skip_blanks(t, *at = end);
    if (next <= s->heading_end || next == t->size || count_line_breaks(t, end, next)) return true;
    uint32_t following = kind_at(t, next);
    if (next == end && (following & MARK || !(t->bytes[mark] >= 0x80 || following & UNSPACED) ||
                        following & kind_before(t, first) & DIGIT))
        return true;
    if (!(kind_at(t, mark) & STOP)) return push_cut(s->cuts, end, next, CLAUSE);
    if (t->bytes[mark] == '.' && is_abbreviation(t, mark)) return true;
    return push_cut(s->cuts, end, next, following & LOWER ? LIKELY_SENTENCE : SENTENCE);
}

static inline uint8_t is_notable(const Prose *t, size_t at) {
    uint16_t pair;
    memcpy(&pair, t->bytes + at, sizeof pair);
    return t->notable[pair];
}

static size_t next_notable(const Prose *t, size_t at) {
    for (; at + 8 <= t->size; at += 8) {
        unsigned found = 0;
        for (unsigned i = 0; i < 8; i++) found |= (unsigned)is_notable(t, at + i) << i;
        if (found) return at + lowest_bit(found);
    }
    while (at < t->size && !is_notable(t, at)) at++;
    return at;
}

bool find_strong_cuts(const Prose *t, size_t from, Cuts *cuts) {
    Scanner s = {t, cuts};
    cuts->size = 0;
    note_fence(&s, from);
    note_heading(&s, from, true);
    for (size_t at = from;;) {
        at = next_notable(t, at);
        if (at == t->size) return push_cut(cuts, at, at, END);
        uint32_t kind = kind_at(t, at);
        if (!(kind & (LINE_BREAK | STOP | PAUSE))) at = next_char(t->bytes, at);
        else if (!(kind & LINE_BREAK ? cut_at_line_break : cut_at_punctuation)(&s, &at)) return false;
    }
}
