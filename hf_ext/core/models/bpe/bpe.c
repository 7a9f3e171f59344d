#include "models/bpe/model.h"

static bool add_merges(Model *model, const Vocabulary *v) {
    model->merged = malloc((v->merge_count + 1) * sizeof *model->merged);
    if (!model->merged || !ranks_init(&model->ranks, v->merges, v->merge_count)) return false;
    for (uint32_t rank = 0; rank < v->merge_count; rank++) {
        Merge merge = v->merges[rank];
        model->merged[rank] = merge.merged;
        add_seam(model, v->tokens, merge);
    }
    for (size_t pair = 0; pair < 256 * 256; pair++) {
        uint32_t left = v->byte_ids[pair >> 8], right = v->byte_ids[pair & 0xFF];
        bool known = left != NOT_FOUND && right != NOT_FOUND;
        model->byte_pair_ranks[pair] = known ? rank_of(&model->ranks, left, right) : NO_RANK;
    }
    return true;
}

static bool add_tokens(Model *model, const Vocabulary *v) {
    for (size_t byte = 0; byte < 256; byte++) {
        model->byte_ids[byte] = v->byte_ids[byte];
        model->lacks_bytes |= v->byte_ids[byte] == NOT_FOUND;
    }
    if (!(model->sizes = malloc((v->tokens.count + 1) * sizeof *model->sizes))) return false;
    for (size_t id = 0; id < v->tokens.count; id++) model->sizes[id] = (uint32_t)string_size(v->tokens, id);
    for (size_t i = 0; i < v->whole_word_count; i++) {
        uint32_t id = v->whole_word_ids[i];
        if (lexicon_add(&model->whole_words, string_at(v->tokens, id), model->sizes[id]) == NOT_FOUND)
            return false;
    }
    return ints_extend(&model->whole_word_ids, v->whole_word_ids, v->whole_word_count);
}

Model *model_new(const Vocabulary *vocabulary) {
    Model *model = calloc(1, sizeof *model);
    if (model && add_tokens(model, vocabulary) && add_merges(model, vocabulary)) return model;
    model_free(model);
    return NULL;
}

void model_free(Model *model) {
    if (!model) return;
    ranks_free(&model->ranks);
    free(model->merged);
    free(model->sizes);
    lexicon_free(&model->whole_words);
    free(model->whole_word_ids.data);
    free(model);
}
