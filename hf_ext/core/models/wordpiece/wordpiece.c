#include "models/wordpiece/wordpiece.h"

#include "base/trie.h"
#include "text/unicode.h"

typedef struct {
    Model model;
    Trie trie;
    Node continued; /* where the prefix leads */
    uint32_t unknown, *first_sizes, *later_sizes;
    size_t most_characters;
} WordPiece;

static bool is_too_long(const WordPiece *w, const Question *word) {
    size_t characters = 0;
    for (size_t at = 0; word->size > w->most_characters && at < word->size; at++)
        if ((characters += !is_continuation(word->bytes[at])) > w->most_characters) return true;
    return false;
}

/* The end of the longest token at `start`, which is `start` if there is none. */
static size_t match_longest(const WordPiece *w, const Question *word, size_t start, uint32_t *id) {
    Node node = start ? w->continued : w->trie.root;
    size_t end = start;
    for (size_t at = start; at < word->size && trie_step(&w->trie, &node, word->bytes[at++]);) {
        *id = node.key != NO_KEY ? node.key : *id;
        end = node.key != NO_KEY ? at : end;
    }
    return end;
}

static bool encode_word(const WordPiece *w, const Question *word, Answers *answers) {
    bool is_known = !is_too_long(w, word);
    for (size_t start = 0, end; is_known && start < word->size; start = end) {
        uint32_t id = 0;
        end = match_longest(w, word, start, &id);
        is_known = end > start;
        if (!answer(answers, id, start, end) || !watch_work(answers->watch, end - start)) return false;
    }
    if (is_known) return true;
    if (answers->spans) answers->spans->size -= 2 * (answers->ids.size - word->first);
    answers->ids.size = word->first;
    return answer(answers, w->unknown, 0, word->size);
}

static bool encode(const Model *model, Question *questions, size_t count, Answers *answers) {
    for (Question *word = questions; word < questions + count; word++) {
        word->first = answers->ids.size;
        if (!encode_word((const WordPiece *)model, word, answers)) return false;
        word->count = answers->ids.size - word->first;
    }
    return true;
}

static void wordpiece_free(Model *model) {
    WordPiece *w = (WordPiece *)model;
    trie_free(&w->trie);
    free(w->first_sizes);
    free(w->later_sizes);
    free(w);
}

Model *wordpiece_new(Strings tokens, const char *prefix, uint32_t unknown, size_t most_characters) {
    WordPiece *w = malloc(sizeof *w);
    if (!w) return NULL;
    *w = (WordPiece){.unknown = unknown, sizes_of(tokens), sizes_of(tokens), most_characters};
    w->model = (Model){encode, NULL, false, w->first_sizes, w->later_sizes, wordpiece_free};
    if (!w->first_sizes || !w->later_sizes || !trie_init(&w->trie, tokens)) {
        wordpiece_free(&w->model);
        return NULL;
    }
    w->continued = w->trie.root;
    size_t size = strlen(prefix);
    for (size_t at = 0; at < size; at++)
        if (!trie_step(&w->trie, &w->continued, (uint8_t)prefix[at])) w->continued.base = 0;
    for (size_t id = 0; id < tokens.count; id++) w->later_sizes[id] -= (uint32_t)size;
    w->first_sizes[unknown] = w->later_sizes[unknown] = 0;
    return &w->model;
}
