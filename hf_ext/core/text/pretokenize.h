/* The stages before merging, in the order of tokenizer.json: added tokens, NFC, the added tokens
 * that match normalized text, then words. What they find goes to a Reader. */
#ifndef HF_EXT_PRETOKENIZE_H
#define HF_EXT_PRETOKENIZE_H

#include "text/added.h"
#include "text/nfc.h"
#include "text/split.h"

enum { MOST_WANTED = 1024, MOST_WORDS = MOST_WANTED + WINDOW };

typedef struct {
    uint8_t *classes;
    Splitter splitter;
    Normalizer nfc; /* unused while its table is NULL */
    AddedTokens raw, normalized;
} Pretokenizer;

/* Neighbouring words. The first starts at `text`, where `readable` bytes may be read. */
typedef struct {
    const uint8_t *text;
    size_t readable;
    size_t ends[MOST_WORDS], count;
} Words;

typedef struct Reader Reader;
struct Reader {
    bool (*read_words)(Reader *reader, const Words *words);
    bool (*read_added)(Reader *reader, uint32_t id, const uint8_t *text, size_t size);
    size_t wanted;    /* bytes to split next, up to MOST_WANTED; the reader sets 0 to stop */
    uint32_t ignored; /* added tokens with one of these flags are plain text */
    bool rewritten;   /* set once NFC has changed a text, whose words then lie in a copy */
};

typedef struct {
    uint32_t left, right, value;
} NfcFact;

typedef struct {
    const uint8_t *classes;
    Pattern pattern;
    Classifier classify;
    const NfcFact *nfc_facts;
    size_t nfc_fact_count;
    Strings added_contents;
    const AddedToken *added_tokens;
} Stages;

Pretokenizer *pretokenizer_new(const Stages *stages);
void pretokenizer_free(Pretokenizer *pretokenizer);
bool pretokenize(const Pretokenizer *pretokenizer, const uint8_t *text, size_t size, Reader *reader);

#endif
