/* The vector splitter: word starts from bit masks, a window of 64 bytes at a time.
 * With it the whole encoder is 1.6 times as fast on English and code, and no slower on other scripts.
 *
 * A window opens at the start of a word. No pattern looks behind, so windows share no state.
 * A start that depends on bytes past the window is left out. No later start can be in the window
 * then, so the next window, which opens at the last start found, sees it again. */
#include "text/words/split.h"

#include "base/bits.h"

typedef struct {
    Masks is;
    uint64_t digit; /* isolated by the Digits step, and in no other class */
    uint64_t punctuation;
    uint64_t inside; /* the bytes before the end of the text */
} Window;

static uint64_t run_starts(uint64_t mask) { return mask & ~(mask << 1); }

/* The first byte of the character after each marked one: the carry runs over continuation bytes. */
static uint64_t next_chars(const Window *w, uint64_t firsts) {
    return ((firsts << 1) + w->is.continuation) & ~w->is.continuation;
}

/* The first byte of each character whose last byte is marked. */
static uint64_t first_bytes(const Window *w, uint64_t lasts) {
    for (uint64_t inner; (inner = lasts & w->is.continuation) != 0;) lasts = (lasts ^ inner) | inner >> 1;
    return lasts;
}

/* Most characters outside ASCII are letters, so all start as such and the rest are moved. */
static void classify_non_ascii(const Splitter *splitter, const uint8_t *text, Window *w) {
    uint8_t digit = splitter->pattern == GPT2_DIGITS ? APART : 0;
    w->is.letter |= w->is.non_ascii;
    for (uint64_t leads = w->is.non_ascii & ~w->is.continuation; leads; leads &= leads - 1) {
        size_t start = lowest_bit(leads), end = start;
        uint8_t class = splitter->classes[read_char(text, &end)] & (LETTER | NUMBER | SPACE | digit);
        if (class == LETTER) continue;
        uint64_t bytes = ((UINT64_C(1) << (end - start)) - 1) << start;
        w->is.letter &= ~bytes;
        if (class & digit) w->digit |= bytes;
        else if (class & NUMBER) w->is.number |= bytes;
        else if (class & SPACE) w->is.space |= bytes;
    }
}

/* Returns a bit for each byte of the window that is in the text. */
static inline uint64_t classify_window(const Splitter *splitter, const uint8_t *text, size_t size,
                                       Masks *masks) {
    if (size >= WINDOW) {
        splitter->classify(text, masks);
        return UINT64_MAX;
    }
    uint8_t padded[WINDOW] = {0};
    memcpy(padded, text, size);
    splitter->classify(padded, masks);
    return (UINT64_C(1) << size) - 1;
}

static void open_window(const Splitter *splitter, const uint8_t *text, size_t size, Window *w) {
    w->inside = classify_window(splitter, text, size, &w->is);
    w->digit = splitter->pattern == GPT2_DIGITS ? w->is.number : 0;
    w->is.number &= ~w->digit;
    if (w->is.non_ascii) classify_non_ascii(splitter, text, w);
    w->punctuation = w->inside & ~(w->is.letter | w->is.number | w->is.space | w->digit);
}

static uint64_t cut_contractions(const Window *w, const uint8_t *text, size_t size, uint64_t starts,
                                 bool any_case) {
    for (uint64_t marks = starts & w->is.apostrophe; marks; marks &= marks - 1) {
        unsigned at = lowest_bit(marks);
        size_t length = match_contraction(text + at, size - at, any_case);
        uint64_t mark = UINT64_C(1) << at;
        if (length) starts = (starts & ~(mark << 1)) | mark << length;
    }
    return starts;
}

static uint64_t gpt2_starts(const Window *w) {
    uint64_t visible = w->is.letter | w->is.number | w->punctuation;
    uint64_t runs = run_starts(w->is.letter) | run_starts(w->is.number) | run_starts(w->punctuation);
    uint64_t last_spaces = first_bytes(w, w->is.space & visible >> 1);
    return (runs & ~(w->is.blank << 1)) | run_starts(w->is.space) | last_spaces |
           (w->digit & ~w->is.continuation);
}

static uint64_t number_starts(const Window *w, Pattern pattern) {
    if (pattern == QWEN) return w->is.number & ~w->is.continuation;
    uint64_t starts = 0;
    for (uint64_t group = run_starts(w->is.number); group;) {
        starts |= group;
        for (int i = 0; i < 3; i++) group = next_chars(w, group) & w->is.number;
    }
    return starts;
}

/* \s*[\r\n]+ ends at the last newline of a run of whitespace, and the indent after it is a word. */
static uint64_t indent_starts(const Window *w, uint64_t flat_space) {
    uint64_t starts = 0;
    for (uint64_t indents = flat_space & w->is.newline << 1; indents; indents &= indents - 1) {
        uint64_t start = indents & (0 - indents);
        uint64_t after = (flat_space + start) & ~flat_space; /* 0 if it leaves the window */
        if (after & ~w->is.newline) starts |= start;
    }
    return starts;
}

static uint64_t llama3_starts(const Window *w, Pattern pattern) {
    uint64_t newline = w->is.newline, flat_space = w->is.space & ~newline;
    uint64_t visible = w->inside & ~w->is.space;
    uint64_t punctuation = run_starts(w->punctuation) & ~(w->is.blank << 1);
    uint64_t punctuation_tails = newline & ~(newline + (newline & w->punctuation << 1));
    uint64_t prefixed = flat_space << 1 | next_chars(w, punctuation);
    return (run_starts(w->is.letter) & ~prefixed) | punctuation | number_starts(w, pattern) |
           run_starts(w->is.space & ~punctuation_tails) | indent_starts(w, flat_space) |
           first_bytes(w, flat_space & visible >> 1);
}

/* A bit for each word that ends in the window, on the byte after it. */
static uint64_t word_ends(const Splitter *splitter, const uint8_t *text, size_t size) {
    Window w;
    open_window(splitter, text, size, &w);
    bool gpt2 = splitter->pattern <= GPT2_DIGITS;
    uint64_t starts = gpt2 ? gpt2_starts(&w) : llama3_starts(&w, splitter->pattern);
    starts = cut_contractions(&w, text, size, starts, !gpt2);
    uint64_t end_of_text = w.inside + 1;
    return (starts & ~UINT64_C(1)) | end_of_text;
}

static size_t split_by_regex(const Splitter *splitter, const uint8_t *text, size_t size, size_t wanted,
                             Words *words) {
    bool by_masks = splitter->classify && splitter->pattern <= LLAMA3;
    uint32_t *ends = words->ends;
    size_t count = 0, at = 0;
    for (; at < size && at < wanted; at = ends[count - 1]) {
        uint64_t found = by_masks ? word_ends(splitter, text + at, size - at) : 0;
        if (!found) ends[count++] = (uint32_t)(at + match_word(splitter, text + at, size - at));
        for (; found; found &= found - 1) ends[count++] = (uint32_t)at + lowest_bit(found);
    }
    words->count = count;
    return at;
}

/* Only spaces matter here, so a window need not open at the start of a word. */
static size_t split_before_spaces(const Splitter *splitter, const uint8_t *text, size_t size, size_t wanted,
                                  Words *words) {
    uint32_t *ends = words->ends;
    size_t count = 0, at = 1;
    for (; at < size && (at < wanted || !count); at += WINDOW) {
        Masks is;
        classify_window(splitter, text + at, size - at, &is);
        for (; is.blank; is.blank &= is.blank - 1) {
            ends[count] = (uint32_t)at + lowest_bit(is.blank);
            count += !splitter->glue[text[ends[count] - 1]];
        }
    }
    if (at >= size) ends[count++] = (uint32_t)size;
    words->count = count;
    return ends[count - 1];
}

/* Appends the words that end in the window, for the patterns WHITESPACE and BERT_WORDS. */
static size_t find_spans(const Splitter *splitter, const uint8_t *text, size_t at, size_t size, Words *words,
                         size_t count) {
    Window w;
    w.inside = classify_window(splitter, text + at, size - at, &w.is);
    uint64_t apart = 0, others = w.inside & ~(w.is.letter | w.is.number | w.is.space | w.is.continuation);
    for (; others; others &= others - 1) {
        size_t start = at + lowest_bit(others), end = start;
        uint8_t class = splitter->classes[read_char(text, &end)];
        uint64_t bytes = ((UINT64_C(1) << (end - start)) - 1) << (start - at);
        apart |= class & APART ? bytes : 0;
        w.is.space |= class & SPACE ? bytes : 0;
    }
    uint64_t joined = w.inside & ~(w.is.space | apart), signs = apart & ~w.is.continuation;
    uint64_t starts = run_starts(joined) | signs, ends = (joined << 1 & ~joined) | next_chars(&w, signs);
    for (; ends; starts &= starts - 1, ends &= ends - 1) {
        words->own_starts[count] = (uint32_t)at + lowest_bit(starts);
        words->ends[count++] = (uint32_t)at + lowest_bit(ends);
    }
    return count;
}

static size_t split_at_whitespace(const Splitter *splitter, const uint8_t *text, size_t size, size_t wanted,
                                  Words *words) {
    bool by_masks = splitter->classify && splitter->pattern != WORD_RUNS;
    size_t count = 0, at = 0;
    for (; at < size && at < wanted; at = words->ends[count - 1]) {
        size_t before = count;
        if (by_masks && (count = find_spans(splitter, text, at, size, words, count)) > before) continue;
        while (at < size && class_at(splitter->classes, text, at) & SPACE) at = next_char(text, at);
        if (at == size) break;
        words->own_starts[count] = (uint32_t)at;
        words->ends[count++] = (uint32_t)(at + match_word(splitter, text + at, size - at));
    }
    words->starts = words->own_starts;
    words->count = count;
    return at;
}

size_t split_words(const Splitter *splitter, const uint8_t *text, size_t size, size_t wanted, Words *words) {
    words->cuts[0] = 0;
    words->starts = words->cuts;
    words->ends = words->cuts + 1;
    if (splitter->pattern >= WHITESPACE) return split_at_whitespace(splitter, text, size, wanted, words);
    if (splitter->pattern == BEFORE_SPACES && splitter->classify)
        return split_before_spaces(splitter, text, size, wanted, words);
    return split_by_regex(splitter, text, size, wanted, words);
}
