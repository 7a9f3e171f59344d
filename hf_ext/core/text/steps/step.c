#include "text/steps/step.h"

enum { WORK_OF_A_CHANGE = 8 };

bool step_init(Step *step) {
    if (step->fact_count && !pairs_init(&step->facts, step->fact_count)) return false;
    for (const Fact *fact = step->fact_list; fact < step->fact_list + step->fact_count; fact++)
        pairs_set(&step->facts, fact->left, fact->right, fact->value);
    return step->kind != CHARSMAP || charsmap_init(step);
}

void step_free(Step *step) {
    table_free(step->facts.slots);
    free(step->notable);
}

bool rewrite_cut(Rewrite *r, size_t start, size_t end) {
    size_t from = r->done, size = start - from;
    r->changed = true;
    r->done = end;
    if (r->with_origins) {
        Ints *origins = &r->draft->origins;
        if (!ints_reserve(origins, size)) return false;
        for (size_t at = from; at < start; at++) origins->data[origins->size++] = origin_of(&r->source, at);
    }
    return bytes_extend(&r->draft->bytes, r->source.bytes + from, size) &&
           watch_work(r->watch, size + WORK_OF_A_CHANGE);
}

bool rewrite_align(Rewrite *r, size_t at) {
    if (!r->with_origins) return true;
    Ints *origins = &r->draft->origins;
    if (!ints_reserve(origins, r->draft->bytes.size - origins->size)) return false;
    while (origins->size < r->draft->bytes.size) origins->data[origins->size++] = origin_of(&r->source, at);
    return true;
}

bool rewrite_put(Rewrite *r, const uint8_t *bytes, size_t size, size_t at) {
    return bytes_extend(&r->draft->bytes, bytes, size) && rewrite_align(r, at);
}

static bool apply(const Step *step, Rewrite *r) {
    switch (step->kind) {
    case NFC: return apply_nfc(step, r);
    case BERT: return apply_bert(step, r);
    case CHARSMAP: return apply_charsmap(step, r);
    case REPLACE: return apply_replace(step, r);
    case STRIP: return apply_strip(step, r);
    case PREFIX: return apply_prefix(step, r);
    default: return apply_mark_words(step, r);
    }
}

bool run_steps(const Step *steps, size_t count, Draft drafts[2], Rewrite *r) {
    Draft *draft = drafts;
    for (size_t i = 0; i < count && r->source.size && !r->refused; i++) {
        r->draft = draft;
        r->done = draft->bytes.size = draft->origins.size = 0;
        r->changed = false;
        if (!apply(&steps[i], r)) return false;
        if (!r->changed || r->refused) continue;
        if (!rewrite_cut(r, r->source.size, r->source.size)) return false;
        r->source = (Text){draft->bytes.data, draft->bytes.size, draft->origins.data, r->source.start, true};
        r->refused = draft->bytes.size > LONGEST_TEXT;
        draft = draft == drafts ? drafts + 1 : drafts;
    }
    return true;
}
