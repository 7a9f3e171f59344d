#include "train/count.h"

static bool add_word(Counter *counter, const uint8_t *word, size_t size, uint64_t count) {
    if (!longs_reserve(&counter->counts, 1)) return false;
    uint32_t number = lexicon_add(&counter->words, word, size);
    if (number == NOT_FOUND) return false;
    if (number == counter->counts.size) return longs_push(&counter->counts, count);
    counter->counts.data[number] += count;
    return true;
}

static bool read_words(Reader *reader, const Words *words) {
    for (size_t i = 0, start = 0; i < words->count; start = words->ends[i++])
        if (!add_word((Counter *)reader, words->text + start, words->ends[i] - start, 1)) return false;
    return watch_work(((Counter *)reader)->watch, words->ends[words->count - 1]);
}

static bool skip_added(Reader *reader, uint32_t id, const uint8_t *text, size_t size) {
    (void)reader, (void)id, (void)text, (void)size;
    return true;
}

bool counter_add_text(Counter *counter, const Pretokenizer *pretokenizer, const uint8_t *text, size_t size,
                      Watch *watch) {
    counter->watch = watch;
    counter->reader = (Reader){.read_words = read_words, .read_added = skip_added, .wanted = MOST_WANTED};
    return pretokenize(pretokenizer, text, size, &counter->reader);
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
