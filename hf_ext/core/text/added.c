#include "text/added.h"

#include "text/unicode.h"

bool added_init(AddedTokens *added, const uint8_t *classes, Strings contents, const AddedToken *tokens,
                uint32_t normalized) {
    size_t most_nodes = (size_t)contents.bounds[contents.count] + 1;
    added->classes = classes;
    added->tokens = malloc(most_nodes * sizeof *added->tokens);
    if (!added->tokens || !pairs_init(&added->children, most_nodes)) return false;
    memset(added->tokens, 0xFF, most_nodes * sizeof *added->tokens);

    uint32_t nodes = 1;
    for (size_t i = 0; i < contents.count; i++) {
        const uint8_t *content = string_at(contents, i);
        if ((tokens[i].flags & NORMALIZED) != normalized || !string_size(contents, i)) continue;
        uint32_t node = 0;
        for (size_t at = 0; at < string_size(contents, i); at++) {
            if (pairs_get(&added->children, node, content[at]) == NO_VALUE)
                pairs_set(&added->children, node, content[at], nodes++);
            node = pairs_get(&added->children, node, content[at]);
        }
        added->tokens[node] = tokens[i];
        added->first_byte_count += !added->is_first_byte[content[0]];
        added->is_first_byte[content[0]] = true;
        added->first_byte = content[0];
    }
    return true;
}

void added_free(AddedTokens *added) {
    table_free(added->children.slots);
    free(added->tokens);
}

static size_t find_first_byte(const AddedTokens *added, const uint8_t *text, size_t at, size_t size) {
    if (added->first_byte_count == 0) return size;
    if (added->first_byte_count == 1) {
        const uint8_t *found = memchr(text + at, added->first_byte, size - at);
        return found ? (size_t)(found - text) : size;
    }
    while (at < size && !added->is_first_byte[text[at]]) at++;
    return at;
}

static const AddedToken *longest_at(const AddedTokens *added, const uint8_t *text, size_t at, size_t size,
                                    size_t *end) {
    const AddedToken *longest = NULL;
    for (uint32_t node = 0; at < size;) {
        node = pairs_get(&added->children, node, text[at++]);
        if (node == NO_VALUE) break;
        if (added->tokens[node].id != NOT_FOUND) {
            longest = &added->tokens[node];
            *end = at;
        }
    }
    return longest;
}

static bool follows(const AddedTokens *added, const uint8_t *text, size_t at, uint8_t class) {
    return at > 0 && class_at(added->classes, text, previous_char(text, at)) & class;
}

static bool precedes(const AddedTokens *added, const uint8_t *text, size_t at, size_t size, uint8_t class) {
    return at < size && class_at(added->classes, text, at) & class;
}

bool added_find(const AddedTokens *added, const uint8_t *text, size_t from, size_t size, uint32_t ignored,
                AddedMatch *match) {
    for (size_t start = from, end; (start = find_first_byte(added, text, start, size)) < size; start = end) {
        end = start + 1;
        const AddedToken *token = longest_at(added, text, start, size, &end);
        /* As in `tokenizers`, a token that is passed over still hides the shorter ones inside it. */
        if (!token || token->flags & ignored) continue;
        if (token->flags & SINGLE_WORD &&
            (follows(added, text, start, WORD_CHAR) || precedes(added, text, end, size, WORD_CHAR)))
            continue;
        while (token->flags & LSTRIP && start > from && follows(added, text, start, SPACE))
            start = previous_char(text, start);
        while (token->flags & RSTRIP && precedes(added, text, end, size, SPACE)) end = next_char(text, end);
        *match = (AddedMatch){start, end, token->id};
        return true;
    }
    return false;
}
