/* What the core asks of a model, which turns words into ids. Threads share it, and it never changes.
 * Each kind is a struct that starts with a Model. It borrows the tables that it was made from. */
#ifndef HF_EXT_MODEL_H
#define HF_EXT_MODEL_H

#include "base/lexicon.h"
#include "base/watch.h"

/* A word, or a part of one, of at least one byte. The model fills in the last three fields. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
    bool is_part;
    bool is_lossy;       /* a byte that has no token was left out */
    size_t first, count; /* its ids, among the answers */
} Question;

typedef struct {
    Ints ids;
    Ints *spans;   /* unless NULL, gets the start and the end of each token in its word */
    Bytes scratch; /* the model's own */
    Watch *watch;
} Answers;

enum { MOST_SEAMS = 64 }; /* from one call of `next_seams` */

typedef struct Model Model;
struct Model {
    /* Called once for all the words of a queue that the cache does not know. */
    bool (*encode)(const Model *model, Question *questions, size_t count, Answers *answers);
    /* Optional: writes the next places after `start` where the word can be cut with no change to its ids,
     * `size` among them, and returns their number: at least one. Long words seldom come twice, but their
     * parts do. */
    size_t (*next_seams)(const Model *model, const uint8_t *word, size_t start, size_t size, size_t *seams);
    bool minds_parts; /* a part may get other ids than a whole word of the same bytes */
    /* By id, the bytes that a token covers at the start of a word, and further on. 0 says that it depends
     * on the word, and `encode` is then asked for its spans. A model without such tokens can ignore spans. */
    const uint32_t *first_sizes, *later_sizes;
    void (*free)(Model *model);
};

/* A new array of the tokens' sizes. */
static inline uint32_t *sizes_of(Strings tokens) {
    uint32_t *sizes = malloc((tokens.count + 1) * sizeof *sizes);
    for (size_t id = 0; sizes && id < tokens.count; id++) sizes[id] = (uint32_t)string_size(tokens, id);
    return sizes;
}

static inline bool answer(Answers *answers, uint32_t id, size_t start, size_t end) {
    return ints_push(&answers->ids, id) && (!answers->spans || (ints_push(answers->spans, (uint32_t)start) &&
                                                                ints_push(answers->spans, (uint32_t)end)));
}

#endif
