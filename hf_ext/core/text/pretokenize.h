/* The stages before the model, in the order of tokenizer.json: added tokens, the normalizer, the added
 * tokens that match normalized text, the marking of spaces, and words. What they find goes to a Reader. */
#ifndef HF_EXT_PRETOKENIZE_H
#define HF_EXT_PRETOKENIZE_H

#include "text/added.h"
#include "text/steps/dispatch.h"
#include "text/words/split.h"

/* It borrows the tables that its maker points it to. */
typedef struct {
    Step *steps; /* the normalizer's, then those that mark spaces */
    size_t normalizer_count, step_count;
    Splitter splitter;
    AddedTokens raw, normalized;
    bool needs_origins; /* a step asks where its text starts */
} Pretokenizer;

typedef struct Reader Reader;
struct Reader {
    bool (*read_words)(Reader *reader, const Text *text, const Words *words);
    bool (*read_added)(Reader *reader, uint32_t id, const Text *text);
    Watch *watch;
    size_t wanted;    /* bytes to split next, up to MOST_WANTED; 0 stops the text */
    uint32_t ignored; /* added tokens with one of these flags are plain text */
    bool with_origins;
    bool refused; /* set, and the text stopped, if only the library can normalize it */
    Draft drafts[4];
};

/* Once the steps and the splitter are set, in a zeroed struct from malloc. */
bool pretokenizer_init(Pretokenizer *pretokenizer, Strings added_contents, const AddedToken *added_tokens);
void pretokenizer_free(Pretokenizer *pretokenizer);
bool pretokenize(const Pretokenizer *pretokenizer, const uint8_t *text, size_t size, Reader *reader);
void reader_free(Reader *reader);

#endif
