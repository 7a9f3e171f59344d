#include "text/steps/dispatch.h"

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

static bool apply(const Step *step, Rewrite *r) {
    switch (step->kind) {
    case NORMAL_FORM: return apply_normal_form(step, r);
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
