/* The scalar splitter: each pattern's alternatives, tried in the regex's order, a word at a time. */
#include "text/words/split.h"

enum { KINDS = LETTER | NUMBER | SPACE, LETTER_OR_MARK = UPPERISH | LOWERISH, PUNCTUATION = 0, NO_MATCH = 0 };

typedef struct {
    const uint8_t *classes, *bytes;
    size_t size;
} Input;

static bool is_newline(uint8_t byte) { return byte == '\n' || byte == '\r'; }

static bool has_class(const Input *text, size_t at, uint8_t mask, uint8_t wanted) {
    return at < text->size && (class_at(text->classes, text->bytes, at) & mask) == wanted;
}

static size_t skip_class(const Input *text, size_t at, uint8_t mask, uint8_t wanted) {
    for (size_t next = at; at < text->size; at = next)
        if ((text->classes[read_char(text->bytes, &next)] & mask) != wanted) break;
    return at;
}

size_t match_contraction(const uint8_t *text, size_t size, bool any_case) {
    if (size < 2 || text[0] != '\'') return NO_MATCH;
    uint8_t fold = any_case ? 'a' - 'A' : 0;
    uint8_t first = text[1] | fold, second = size > 2 ? text[2] | fold : 0;
    if (first == 's' || first == 't' || first == 'm' || first == 'd') return 2;
    if ((first == 'r' || first == 'v') && second == 'e') return 3;
    if (first == 'l' && second == 'l') return 3;
    bool long_s = text[1] == 0xC5 && text[2] == 0xBF; /* U+017F folds to s */
    return any_case && long_s ? 3 : NO_MATCH;
}

/* \s+(?!\S)|\s+ for the whitespace up to `end`: its last character goes with what follows. */
static size_t leave_last_space(const Input *text, size_t end) {
    size_t last = previous_char(text->bytes, end);
    return end < text->size && last > 0 ? last : end;
}

/* With `digit` set, the Digits step ran first, so to the regex a digit is the end of the text. */
static size_t match_gpt2(const Input *text, uint8_t digit) {
    if (class_at(text->classes, text->bytes, 0) & digit) return next_char(text->bytes, 0);
    size_t end = match_contraction(text->bytes, text->size, false);
    if (end) return end;

    size_t start = text->bytes[0] == ' ';
    if (has_class(text, start, SPACE | digit, 0)) {
        uint8_t kind = class_at(text->classes, text->bytes, start) & KINDS;
        return skip_class(text, start, KINDS | digit, kind);
    }
    end = skip_class(text, 0, SPACE, SPACE);
    return digit && has_class(text, end, digit, digit) ? end : leave_last_space(text, end);
}

/* [^\r\n\p{L}\p{N}]? */
static size_t match_prefix(const Input *text) {
    bool fits = has_class(text, 0, LETTER | NUMBER, 0) && !is_newline(text->bytes[0]);
    return fits ? next_char(text->bytes, 0) : 0;
}

/* \p{N}{1,most}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+ , where `slash` adds / to [\r\n]* */
static size_t match_non_letters(const Input *text, unsigned most_numbers, bool slash) {
    const uint8_t *bytes = text->bytes;
    size_t end = 0;
    while (most_numbers-- && has_class(text, end, NUMBER, NUMBER)) end = next_char(bytes, end);
    if (end) return end;

    size_t start = bytes[0] == ' ';
    end = skip_class(text, start, KINDS, PUNCTUATION);
    if (end > start) {
        while (end < text->size && (is_newline(bytes[end]) || (slash && bytes[end] == '/'))) end++;
        return end;
    }
    end = skip_class(text, 0, SPACE, SPACE);
    for (size_t at = end; at > 0; at--)
        if (is_newline(bytes[at - 1])) return at;
    return leave_last_space(text, end);
}

static size_t match_llama3(const Input *text, unsigned most_numbers) {
    size_t end = match_contraction(text->bytes, text->size, true);
    if (end) return end;
    size_t start = match_prefix(text);
    end = skip_class(text, start, LETTER, LETTER);
    return end > start ? end : match_non_letters(text, most_numbers, false);
}

/* UPPERISH* LOWERISH+ . Some characters are both, so the first run may have to give one back. */
static size_t match_lower_ending(const Input *text, size_t start) {
    size_t end = skip_class(text, start, UPPERISH, UPPERISH);
    if (has_class(text, end, LOWERISH, LOWERISH)) return skip_class(text, end, LOWERISH, LOWERISH);
    for (; end > start; end = previous_char(text->bytes, end))
        if (has_class(text, previous_char(text->bytes, end), LOWERISH, LOWERISH)) return end;
    return NO_MATCH;
}

static size_t match_gpt_oss(const Input *text) {
    size_t start = match_prefix(text);
    size_t end = match_lower_ending(text, start);
    if (!end && start) end = match_lower_ending(text, 0); /* a mark is a prefix and a letter */
    if (!end && has_class(text, start, UPPERISH, UPPERISH)) end = skip_class(text, start, UPPERISH, UPPERISH);
    if (!end) return match_non_letters(text, 3, true);
    return end + match_contraction(text->bytes + end, text->size - end, true);
}

/* DeepSeek cuts numbers off first, then runs of Chinese and Japanese, and uses its regex inside each part. */
static bool is_east_asian(uint32_t code) {
    return (code >= 0x4E00 && code <= 0x9FA5) || (code >= 0x3040 && code <= 0x30FF);
}

/* The class of the character at `at`, or NUMBER if it is past the part that the text starts in. */
static uint8_t class_in_part(const Input *text, size_t at) {
    if (at >= text->size) return NUMBER;
    size_t start = 0;
    uint32_t code = read_char(text->bytes, &at);
    bool is_past =
        text->classes[code] & NUMBER || is_east_asian(code) != is_east_asian(read_char(text->bytes, &start));
    return is_past ? NUMBER : text->classes[code];
}

static size_t skip_in_part(const Input *text, size_t at, uint8_t classes) {
    while (class_in_part(text, at) & classes) at = next_char(text->bytes, at);
    return at;
}

static bool is_ascii_letter(const Input *text, size_t at) {
    return at < text->size && (uint8_t)((text->bytes[at] | ('a' - 'A')) - 'a') < 26;
}

static size_t match_deepseek(const Input *text) {
    const uint8_t *bytes = text->bytes, class = class_at(text->classes, bytes, 0);
    if (class & NUMBER) return match_non_letters(text, 3, false);
    size_t second = next_char(bytes, 0), end = second;
    if (class & APART && second == 1 && is_ascii_letter(text, 1)) {
        while (is_ascii_letter(text, end)) end++;
        return end;
    }
    if (!(class & APART) && !is_newline(bytes[0])) end = skip_in_part(text, second, LETTER_OR_MARK);
    if (end > second || class & LETTER_OR_MARK) return end;

    size_t start = bytes[0] == ' ';
    if ((end = skip_in_part(text, start, APART)) > start) {
        while (!(class_in_part(text, end) & NUMBER) && is_newline(bytes[end])) end++;
        return end;
    }
    if ((end = skip_in_part(text, 0, SPACE))) {
        for (size_t at = end; at > 0; at--)
            if (is_newline(bytes[at - 1])) return at;
        return class_in_part(text, end) & NUMBER ? end : leave_last_space(text, end);
    }
    /* What the regex passes over, such as controls, is a word too. Its last character may prefix letters. */
    for (end = second; !(class_in_part(text, end) & (KINDS | APART | LETTER_OR_MARK));)
        end = next_char(bytes, end);
    return class_in_part(text, end) & LETTER_OR_MARK ? previous_char(bytes, end) : end;
}

static size_t match_letter_runs(const Input *text) {
    if (has_class(text, 0, NUMBER, NUMBER)) return next_char(text->bytes, 0);
    size_t start = text->bytes[0] == ' ', end = start;
    while (end < text->size && !has_class(text, end, LETTER_OR_MARK, 0)) end = next_char(text->bytes, end);
    if (end == start) end = skip_class(text, start, KINDS | LETTER_OR_MARK, 0);
    return end > start ? end : leave_last_space(text, skip_class(text, 0, SPACE, SPACE));
}

static size_t match_before_space(const Input *text, const uint8_t *glue) {
    size_t end = 1;
    while (end < text->size && (text->bytes[end] != ' ' || glue[text->bytes[end - 1]])) end++;
    return end;
}

size_t match_word(const Splitter *splitter, const uint8_t *bytes, size_t size) {
    Input text = {splitter->classes, bytes, size};
    switch (splitter->pattern) {
    case GPT2: return match_gpt2(&text, 0);
    case GPT2_DIGITS: return match_gpt2(&text, APART);
    case QWEN: return match_llama3(&text, 1);
    case LLAMA3: return match_llama3(&text, 3);
    case GPT_OSS: return match_gpt_oss(&text);
    case DEEPSEEK: return match_deepseek(&text);
    case LETTER_RUNS: return match_letter_runs(&text);
    case BEFORE_SPACES: return match_before_space(&text, splitter->glue);
    case WORD_RUNS:
        return skip_class(&text, 0, SPACE | WORD_CHAR, class_at(text.classes, bytes, 0) & WORD_CHAR);
    default:
        return has_class(&text, 0, APART, APART) ? next_char(bytes, 0)
                                                 : skip_class(&text, 0, SPACE | APART, 0);
    }
}
