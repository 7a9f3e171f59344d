#include "text/pretokenize.h"

typedef bool (*Stage)(const Pretokenizer *, const uint8_t *text, size_t size, Reader *);

static bool init_stages(Pretokenizer *p, const Stages *stages) {
    if (!(p->classes = malloc(CODE_POINTS))) return false;
    memcpy(p->classes, stages->classes, CODE_POINTS);
    p->splitter = (Splitter){p->classes, stages->pattern, stages->classify};
    p->nfc.classes = p->classes;
    if (stages->nfc_fact_count && !pairs_init(&p->nfc.facts, stages->nfc_fact_count)) return false;
    for (size_t i = 0; i < stages->nfc_fact_count; i++) {
        NfcFact fact = stages->nfc_facts[i];
        pairs_set(&p->nfc.facts, fact.left, fact.right, fact.value);
    }
    return added_init(&p->raw, p->classes, stages->added_contents, stages->added_tokens, 0) &&
           added_init(&p->normalized, p->classes, stages->added_contents, stages->added_tokens, NORMALIZED);
}

Pretokenizer *pretokenizer_new(const Stages *stages) {
    Pretokenizer *p = calloc(1, sizeof *p);
    if (p && init_stages(p, stages)) return p;
    pretokenizer_free(p);
    return NULL;
}

void pretokenizer_free(Pretokenizer *p) {
    if (!p) return;
    added_free(&p->raw);
    added_free(&p->normalized);
    table_free(p->nfc.facts.slots);
    free(p->classes);
    free(p);
}

static bool cut_words(const Pretokenizer *p, const uint8_t *text, size_t size, Reader *reader) {
    Words words;
    for (size_t at = 0; at < size && reader->wanted; at += words.ends[words.count - 1]) {
        words.text = text + at;
        words.readable = size - at;
        words.count = split_words(&p->splitter, words.text, words.readable, reader->wanted, words.ends);
        if (!reader->read_words(reader, &words)) return false;
    }
    return true;
}

static bool cut_added(const Pretokenizer *p, const AddedTokens *added, Stage between, const uint8_t *text,
                      size_t size, Reader *reader) {
    size_t at = 0;
    AddedMatch match;
    while (reader->wanted && added_find(added, text, at, size, reader->ignored, &match)) {
        if (!between(p, text + at, match.start - at, reader) ||
            !reader->read_added(reader, match.id, text + match.start, match.end - match.start))
            return false;
        at = match.end;
    }
    return !reader->wanted || between(p, text + at, size - at, reader);
}

static bool normalize_and_cut(const Pretokenizer *p, const uint8_t *text, size_t size, Reader *reader) {
    Bytes copy = {0};
    bool ok = true;
    if (p->nfc.facts.slots && find_unstable(&p->nfc, text, 0, size) < size) {
        ok = normalize(&p->nfc, text, size, &copy);
        if (ok && (copy.size != size || memcmp(copy.data, text, size) != 0)) {
            reader->rewritten = true;
            text = copy.data;
            size = copy.size;
        }
    }
    ok = ok && cut_added(p, &p->normalized, cut_words, text, size, reader);
    free(copy.data);
    return ok;
}

bool pretokenize(const Pretokenizer *p, const uint8_t *text, size_t size, Reader *reader) {
    return cut_added(p, &p->raw, normalize_and_cut, text, size, reader);
}
