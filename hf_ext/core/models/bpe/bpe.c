#include "models/bpe/merge.h"
#include "text/unicode.h"

static uint32_t whole_word_id(const Bpe *bpe, const uint8_t *word, size_t size) {
    uint32_t number = bpe->whole_words.count ? lexicon_find(&bpe->whole_words, word, size) : NOT_FOUND;
    return number == NOT_FOUND ? NOT_FOUND : bpe->whole_word_ids[number];
}

static bool lacks_a_byte(const Bpe *bpe, const uint8_t *word, size_t size) {
    uint32_t all = 0;
    for (size_t at = 0; bpe->lacks_bytes && at < size; at++) all |= bpe->byte_ids[word[at]];
    return all == NOT_FOUND;
}

static size_t find_seams(const Model *model, const uint8_t *word, size_t start, size_t size, size_t *seams) {
    const Bpe *bpe = (const Bpe *)model;
    bool stays_whole =
        !start && (lacks_a_byte(bpe, word, size) || whole_word_id(bpe, word, size) != NOT_FOUND);
    return next_seams(bpe, word, stays_whole ? size - 1 : start, size, seams);
}

/* Writes the ids that merging starts from, at most one a byte, and returns their number.
 * As in `tokenizers`, bytes that have no token go before merging, so their neighbours can join. */
static size_t spell(const Bpe *bpe, Question *word, uint32_t *ids) {
    size_t count = 0;
    for (size_t at = 0, end; at < word->size;) {
        end = at + 1;
        if (bpe->characters.slots && word->bytes[at] >= 0x80) {
            end = at;
            if ((ids[count] = pairs_get(&bpe->characters, 0, read_char(word->bytes, &end))) != NO_VALUE) {
                at = end;
                count++;
            }
        }
        for (; at < end; at++) {
            ids[count] = bpe->byte_ids[word->bytes[at]];
            word->is_lossy |= ids[count] == NOT_FOUND;
            count += ids[count] != NOT_FOUND;
        }
    }
    return count;
}

static bool encode_long(const Bpe *bpe, Question *word, Answers *answers) {
    Ints *ids = &answers->ids;
    if (!ints_reserve(ids, word->size)) return false;
    word->first = ids->size;
    word->count = spell(bpe, word, ids->data + ids->size);
    if (word->count && !merge_long(bpe, ids->data + ids->size, &word->count, answers->watch)) return false;
    ids->size += word->count;
    return true;
}

static void load_short(const Bpe *bpe, Question *word, Lane *lane) {
    if (bpe->characters.slots || lacks_a_byte(bpe, word->bytes, word->size))
        lane_load_ids(bpe, lane, spell(bpe, word, lane->ids + 1));
    else lane_load_bytes(bpe, lane, word->bytes, word->size);
}

static bool finish_short(const Bpe *bpe, Lane *lanes, Question **words, size_t count, Ints *ids) {
    if (!ints_reserve(ids, count * LANE_SIZE)) return false;
    merge_lanes(bpe, lanes, count);
    for (size_t i = 0; i < count; i++) {
        words[i]->first = ids->size;
        ids->size += words[i]->count = lane_unload(&lanes[i], ids->data + ids->size);
    }
    return true;
}

static bool encode(const Model *model, Question *questions, size_t count, Answers *answers) {
    const Bpe *bpe = (const Bpe *)model;
    Lane lanes[MOST_LANES];
    Question *in_lanes[MOST_LANES];
    size_t busy = 0;
    for (Question *word = questions; word < questions + count; word++) {
        uint32_t whole = word->is_part ? NOT_FOUND : whole_word_id(bpe, word->bytes, word->size);
        if (whole != NOT_FOUND) {
            word->first = answers->ids.size;
            word->count = 1;
            if (!ints_push(&answers->ids, whole)) return false;
        } else if (word->size > SHORT_SIZE) {
            if (!encode_long(bpe, word, answers)) return false;
        } else {
            load_short(bpe, word, &lanes[busy]);
            in_lanes[busy++] = word;
            if (busy < MOST_LANES) continue;
            if (!finish_short(bpe, lanes, in_lanes, busy, &answers->ids)) return false;
            busy = 0;
        }
    }
    return finish_short(bpe, lanes, in_lanes, busy, &answers->ids);
}

static bool add_merges(Bpe *bpe, const BpeTables *t) {
    bpe->merged = malloc((t->merge_count + 1) * sizeof *bpe->merged);
    if (!bpe->merged || !ranks_init(&bpe->ranks, t->merges, t->merge_count)) return false;
    for (uint32_t rank = 0; rank < t->merge_count; rank++) {
        bpe->merged[rank] = t->merges[rank].merged;
        add_seam(bpe, t->tokens, t->merges[rank]);
    }
    for (size_t pair = 0; !t->over_characters && pair < 256 * 256; pair++) {
        uint32_t left = t->byte_ids[pair >> 8], right = t->byte_ids[pair & 0xFF];
        bool known = left != NOT_FOUND && right != NOT_FOUND;
        bpe->byte_pair_ranks[pair] = known ? rank_of(&bpe->ranks, left, right) : NO_RANK;
    }
    return true;
}

static bool is_character(Strings tokens, size_t id) {
    return string_size(tokens, id) && next_char(string_at(tokens, id), 0) == string_size(tokens, id);
}

static bool add_characters(Bpe *bpe, Strings tokens) {
    size_t count = 0;
    for (size_t id = 0; id < tokens.count; id++) count += is_character(tokens, id);
    if (!pairs_init(&bpe->characters, 2 * count)) return false;
    for (uint32_t id = 0; id < tokens.count; id++) {
        if (!is_character(tokens, id)) continue;
        size_t at = 0;
        uint32_t code = read_char(string_at(tokens, id), &at);
        if (code < 0x80) bpe->byte_ids[code] = id;
        else pairs_set(&bpe->characters, 0, code, id);
    }
    return true;
}

static bool add_tokens(Bpe *bpe, const BpeTables *t) {
    if (!(bpe->sizes = sizes_of(t->tokens))) return false;
    for (size_t byte = 0; byte < 256; byte++) {
        bpe->byte_ids[byte] = t->byte_ids[byte];
        if (t->byte_ids[byte] != NOT_FOUND) bpe->sizes[t->byte_ids[byte]] = 1;
        else bpe->lacks_bytes = !t->over_characters;
    }
    bpe->whole_word_ids = t->whole_word_ids;
    for (const uint32_t *id = t->whole_word_ids; id < t->whole_word_ids + t->whole_word_count; id++)
        if (lexicon_add(&bpe->whole_words, string_at(t->tokens, *id), bpe->sizes[*id]) == NOT_FOUND)
            return false;
    return !t->over_characters || add_characters(bpe, t->tokens);
}

static void bpe_free(Model *model) {
    Bpe *bpe = (Bpe *)model;
    table_free(bpe->characters.slots);
    ranks_free(&bpe->ranks);
    free(bpe->merged);
    free(bpe->sizes);
    lexicon_free(&bpe->whole_words);
    free(bpe);
}

Model *bpe_new(const BpeTables *tables) {
    Bpe *bpe = calloc(1, sizeof *bpe);
    if (!bpe) return NULL;
    if (!add_tokens(bpe, tables) || !add_merges(bpe, tables)) {
        bpe_free(&bpe->model);
        return NULL;
    }
    bpe->model = (Model){encode, find_seams, tables->whole_word_count > 0, bpe->sizes, bpe->sizes, bpe_free};
    return &bpe->model;
}
