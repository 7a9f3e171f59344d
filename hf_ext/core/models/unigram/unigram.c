#include "models/unigram/unigram.h"

#include <math.h>

#include "base/trie.h"
#include "text/unicode.h"

enum { UNKNOWN_PENALTY = 10, WORK_OF_A_CHARACTER = 8, LONG_WORD = 127 };

typedef struct {
    Model model;
    Trie trie;
    const double *scores;
    uint32_t count;
    double unknown_score;
    const uint32_t *byte_ids;
    uint32_t unknown, *sizes;
} Unigram;

/* The best way to reach a place in the word: its score, and its last token. */
typedef struct {
    double score;
    uint32_t id, size;
} Path;

/* A tie goes to the path that came first, whose last token is the longest. Which way the comparison falls
 * cannot be foreseen, so it is arithmetic and not a branch. */
static inline void offer(Path *path, double score, uint32_t id, size_t size) {
    uint32_t wins = 0 - (uint32_t)(score > path->score);
    path->id ^= (path->id ^ id) & wins;
    path->size ^= (path->size ^ (uint32_t)size) & wins;
    path->score = score > path->score ? score : path->score;
}

static bool find_paths(const Unigram *u, const Question *word, Path *restrict paths, Watch *watch) {
    const uint8_t *bytes = word->bytes;
    const size_t size = word->size;
    for (size_t at = 0; at <= size; at++) paths[at] = (Path){at ? -INFINITY : 0, 0, 0};
    for (size_t start = 0, next; start < size; start = next) {
        const double so_far = paths[start].score;
        Node node = u->trie.root;
        size_t at = start;
        next = next_char(bytes, start);
        while (at < next && trie_step(&u->trie, &node, bytes[at])) at++;
        if (at < next || node.key == NO_KEY)
            offer(&paths[next], u->unknown_score + so_far, u->unknown, next - start);
        if (at == next) {
            do
                offer(&paths[at], u->scores[node.key < u->count ? node.key : u->count] + so_far, node.key,
                      at - start);
            while (at < size && trie_step(&u->trie, &node, bytes[at++]));
        }
        if (size > LONG_WORD && !watch_work(watch, WORK_OF_A_CHARACTER + at - start)) return false;
    }
    return true;
}

/* A run of unknown characters is the token that it happens to spell, or else its bytes, or else unknown. */
static bool answer_unknown(const Unigram *u, const uint8_t *word, size_t start, size_t end,
                           Answers *answers) {
    Node node = u->trie.root;
    size_t at = start;
    while (at < end && trie_step(&u->trie, &node, word[at])) at++;
    if (at == end && node.key != NO_KEY) return answer(answers, node.key, start, end);
    for (at = start; at < end; at++)
        if (u->byte_ids[word[at]] == NOT_FOUND) return answer(answers, u->unknown, start, end);
    for (at = start; at < end; at++)
        if (!answer(answers, u->byte_ids[word[at]], start, end)) return false;
    return true;
}

/* Turns the best path around, so that each of its places holds the token that starts there. */
static void reverse_path(Path *paths, size_t size) {
    Path token = paths[size];
    for (size_t at = size; at > 0;) {
        at -= token.size;
        Path earlier = paths[at];
        paths[at] = token;
        token = earlier;
    }
}

static bool encode_word(const Unigram *u, const Question *word, Answers *answers) {
    if (!bytes_reserve(&answers->scratch, (word->size + 1) * sizeof(Path))) return false;
    Path *paths = (Path *)answers->scratch.data;
    if (!find_paths(u, word, paths, answers->watch)) return false;
    reverse_path(paths, word->size);
    for (size_t start = 0, end = 0; start < word->size; start = end) {
        while (end < word->size && paths[end].id == u->unknown) end += paths[end].size;
        bool ok = end > start ? answer_unknown(u, word->bytes, start, end, answers)
                              : answer(answers, paths[start].id, start, end += paths[start].size);
        if (!ok) return false;
    }
    return true;
}

static bool encode(const Model *model, Question *questions, size_t count, Answers *answers) {
    for (Question *word = questions; word < questions + count; word++) {
        word->first = answers->ids.size;
        if (!encode_word((const Unigram *)model, word, answers)) return false;
        word->count = answers->ids.size - word->first;
    }
    return true;
}

static void unigram_free(Model *model) {
    Unigram *u = (Unigram *)model;
    trie_free(&u->trie);
    free(u->sizes);
    free(u);
}

Model *unigram_new(Strings tokens, const double *scores, uint32_t unknown, const uint32_t *byte_ids) {
    Unigram *u = malloc(sizeof *u);
    if (!u) return NULL;
    double lowest = scores[0];
    for (size_t id = 0; id < tokens.count; id++) lowest = scores[id] < lowest ? scores[id] : lowest;
    *u = (Unigram){.scores = scores,
                   (uint32_t)tokens.count,
                   lowest - UNKNOWN_PENALTY,
                   byte_ids,
                   unknown,
                   sizes_of(tokens)};
    u->model = (Model){encode, NULL, false, u->sizes, u->sizes, unigram_free};
    if (!u->sizes || !trie_init(&u->trie, tokens)) {
        unigram_free(&u->model);
        return NULL;
    }
    u->sizes[unknown] = 0;
    for (size_t byte = 0; byte < 256; byte++)
        if (byte_ids[byte] != NOT_FOUND) u->sizes[byte_ids[byte]] = 0;
    return &u->model;
}
