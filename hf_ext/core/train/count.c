#include "train/count.h"

static bool add_word(Counter *counter, const uint8_t *word, size_t size, uint64_t count) {
    if (!longs_reserve(&counter->counts, 1)) return false;
    uint32_t number = lexicon_add(&counter->words, word, size);
    if (number == NOT_FOUND) return false;
    if (number == counter->counts.size) return longs_push(&counter->counts, count);
    counter->counts.data[number] += count;
    return true;
}

static bool read_words(Reader *reader, const Text *text, const Words *words) {
    for (size_t i = 0; i < words->count; i++)
        if (!add_word((Counter *)reader, text->bytes + words->starts[i], words->ends[i] - words->starts[i],
                      1))
            return false;
    return watch_work(reader->watch, words->count ? words->ends[words->count - 1] : 0);
}

static bool skip_added(Reader *reader, uint32_t id, const Text *token) {
    (void)reader, (void)id, (void)token;
    return true;
}

bool counter_add_text(Counter *counter, const Pretokenizer *pretokenizer, const uint8_t *text, size_t size,
                      Watch *watch) {
    counter->reader = (Reader){read_words, skip_added, watch, .wanted = MOST_WANTED};
    bool ok = pretokenize(pretokenizer, text, size, &counter->reader);
    reader_free(&counter->reader);
    return ok;
}

bool counter_add_counter(Counter *counter, const Counter *other) {
    Strings words = lexicon_strings(&other->words);
    for (size_t i = 0; i < words.count; i++)
        if (!add_word(counter, string_at(words, i), string_size(words, i), other->counts.data[i]))
            return false;
    return true;
}

Counter *counter_new(void) { return calloc(1, sizeof(Counter)); }

void counter_free(Counter *counter) {
    lexicon_free(&counter->words);
    free(counter->counts.data);
    free(counter);
}
