/* The vector splitter: word starts from bit masks, a window of 64 bytes at a time.
 * With it the whole encoder is 1.6 times as fast on English and code, and no slower on other scripts.
 *
 * A window opens at the start of a word. No pattern looks behind, so windows share no state.
 * A start that depends on bytes past the window is left out. No later start can be in the window
 * then, so the next window, which opens at the last start found, sees it again. */
#include "text/split.h"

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
    uint8_t digit = splitter->pattern == GPT2_DIGITS ? DIGIT : 0;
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

static void open_window(const Splitter *splitter, const uint8_t *text, size_t size, Window *w) {
    if (size >= WINDOW) {
        splitter->classify(text, &w->is);
        w->inside = UINT64_MAX;
    } else {
        uint8_t padded[WINDOW] = {0};
        memcpy(padded, text, size);
        splitter->classify(padded, &w->is);
        w->inside = (UINT64_C(1) << size) - 1;
    }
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

size_t split_words(const Splitter *splitter, const uint8_t *text, size_t size, size_t wanted, size_t *ends) {
    bool by_masks = splitter->classify && splitter->pattern <= LLAMA3;
    size_t count = 0;
    for (size_t at = 0; at < size && at < wanted; at = ends[count - 1]) {
        uint64_t found = by_masks ? word_ends(splitter, text + at, size - at) : 0;
        if (!found) ends[count++] = at + match_word(splitter, text + at, size - at);
        for (; found; found &= found - 1) ends[count++] = at + lowest_bit(found);
    }
    return count;
}
