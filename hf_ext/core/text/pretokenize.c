#include "text/pretokenize.h"

typedef bool (*Stage)(const Pretokenizer *, Text, Reader *);

bool pretokenizer_init(Pretokenizer *p, Strings added_contents, const AddedToken *added_tokens) {
    for (Step *step = p->steps; step < p->steps + p->step_count; step++) {
        if (!step_init(step)) return false;
        p->needs_origins |= step->kind == PREFIX && step->flags & ONLY_AT_START && p->normalizer_count;
    }
    return added_init(&p->raw, p->splitter.classes, added_contents, added_tokens, 0) &&
           added_init(&p->normalized, p->splitter.classes, added_contents, added_tokens, NORMALIZED);
}

void pretokenizer_free(Pretokenizer *p) {
    added_free(&p->raw);
    added_free(&p->normalized);
    for (size_t i = 0; i < p->step_count; i++) step_free(&p->steps[i]);
    free(p->steps);
    free(p);
}

void reader_free(Reader *reader) {
    for (size_t i = 0; i < sizeof reader->drafts / sizeof(Draft); i++) {
        free(reader->drafts[i].bytes.data);
        free(reader->drafts[i].origins.data);
    }
}

static bool rewrite(const Pretokenizer *p, size_t first, size_t end, Draft *drafts, Text *text,
                    Reader *reader) {
    if (first == end) return true;
    Rewrite r = {*text, .with_origins = reader->with_origins || p->needs_origins, .watch = reader->watch};
    bool ok = run_steps(p->steps + first, end - first, drafts, &r);
    *text = r.source;
    if (r.refused) {
        reader->refused = true;
        reader->wanted = 0;
    }
    return ok;
}

static bool cut_words(const Pretokenizer *p, Text text, Reader *reader) {
    if (!rewrite(p, p->normalizer_count, p->step_count, reader->drafts + 2, &text, reader)) return false;
    Words words;
    while (text.size && reader->wanted) {
        size_t covered = split_words(&p->splitter, text.bytes, text.size, reader->wanted, &words);
        if (!reader->read_words(reader, &text, &words)) return false;
        text = part_of(&text, covered, text.size);
    }
    return true;
}

static bool cut_added(const Pretokenizer *p, const AddedTokens *added, Stage between, Text text,
                      Reader *reader) {
    size_t at = 0;
    AddedMatch match;
    while (reader->wanted && added_find(added, text.bytes, at, text.size, reader->ignored, &match)) {
        Text token = part_of(&text, match.start, match.end);
        if (!between(p, part_of(&text, at, match.start), reader)) return false;
        if (reader->wanted && !reader->read_added(reader, match.id, &token)) return false;
        at = match.end;
    }
    return !reader->wanted || between(p, part_of(&text, at, text.size), reader);
}

static bool normalize_and_cut(const Pretokenizer *p, Text text, Reader *reader) {
    return rewrite(p, 0, p->normalizer_count, reader->drafts, &text, reader) &&
           cut_added(p, &p->normalized, cut_words, text, reader);
}

bool pretokenize(const Pretokenizer *p, const uint8_t *text, size_t size, Reader *reader) {
    return cut_added(p, &p->raw, normalize_and_cut, (Text){.bytes = text, .size = size}, reader);
}
