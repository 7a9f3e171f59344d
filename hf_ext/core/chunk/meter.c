#include "chunk/meter.h"

enum { LONG_WORDS = 1 << 12 };

static void count_ids(Meter *m) {
    m->count += m->output.ids.size;
    m->output.ids.size = 0;
}

/* For a word with a token whose size depends on the word. Returns the place after its starts, or NULL. */
static uint32_t *measure_word(Meter *m, const Text *text, size_t start, size_t end, uint32_t *out) {
    m->spans.size = 0;
    if (!queue_measure(m->queue, text->bytes + start, end - start, &m->spans)) return NULL;
    for (size_t i = 0; i < m->spans.size; i += 2) *out++ = origin_of(text, start + m->spans.data[i]);
    return out;
}

/* Long words are more than KEY_SIZE bytes apart, so neighbours never share an entry. */
static LongWord *long_word_at(const Meter *m, const uint8_t *bytes) {
    return &m->long_words[(uintptr_t)bytes / (KEY_SIZE + 1) % LONG_WORDS];
}

/* For words that have just been flushed. It is quicker than `place_words`, which finds their ends too. */
static bool place_tokens(Meter *m, const Text *source, const Words *words) {
    const Text text = *source; /* in a local, since every store of a start could change its fields */
    const uint32_t *ids = m->output.ids.data, *first_sizes = m->queue->model->first_sizes,
                   *later_sizes = m->queue->model->later_sizes;
    if (!ints_reserve(m->starts, m->output.ids.size)) return false;
    uint32_t *begin = m->starts->data + m->starts->size, *out = begin;
    for (size_t i = 0; i < words->count; i++) {
        uint32_t *first = out, start = words->starts[i], end = words->ends[i];
        uint32_t at = start, size = first_sizes[ids[out - begin]];
        for (*out++ = origin_of(&text, at); size && (at += size) < end; *out++ = origin_of(&text, at))
            size = later_sizes[ids[out - begin]];
        if (!size && !(out = measure_word(m, source, start, end, first))) return false;
        if (end - start <= KEY_SIZE || text.is_copy) continue;
        if (!m->long_words && !(m->long_words = calloc(LONG_WORDS, sizeof *m->long_words))) return false;
        *long_word_at(m, text.bytes + start) =
            (LongWord){text.bytes + start, end - start, (uint32_t)(out - first)};
    }
    m->starts->size += m->output.ids.size;
    count_ids(m);
    return true;
}

/* Counts the long words that have been placed, and leaves the others in `rest`. */
static const Words *without_known(Meter *m, const Text *text, const Words *words, Words *rest) {
    size_t count = 0;
    for (size_t i = 0; i < words->count; i++) {
        uint32_t start = rest->own_starts[count] = words->starts[i], end = rest->cuts[count] = words->ends[i];
        const LongWord *known = end - start > KEY_SIZE ? long_word_at(m, text->bytes + start) : NULL;
        if (known && known->bytes == text->bytes + start && known->size == end - start)
            m->count += known->count;
        else count++;
    }
    rest->starts = rest->own_starts;
    rest->ends = rest->cuts;
    rest->count = count;
    return rest;
}

static bool read_words(Reader *reader, const Text *text, const Words *words) {
    Meter *m = (Meter *)reader;
    Words rest;
    if (!m->starts && m->long_words && !text->is_copy) words = without_known(m, text, words, &rest);
    if (!queue_words(m->queue, text->bytes, text->size, words)) return false;
    if (!m->starts) {
        count_ids(m);
        return !(text->is_copy && m->queue->borrows) || queue_flush(m->queue);
    }
    if (!queue_flush(m->queue)) return false;
    if (!m->output.dropped) return place_tokens(m, text, words);
    reader->refused = true; /* the tokens' sizes no longer add up to the words' */
    reader->wanted = 0;
    return true;
}

static bool read_added(Reader *reader, uint32_t id, const Text *token) {
    Meter *m = (Meter *)reader;
    m->count++;
    return !m->starts || ints_push(m->starts, origin_of(token, 0));
}

bool meter_read(Meter *m, Utf8 text, Ints *starts) {
    m->reader.read_words = read_words;
    m->reader.read_added = read_added;
    m->reader.watch = m->output.watch = m->watch;
    m->reader.wanted = MOST_WANTED;
    m->reader.ignored = m->split_special_tokens ? SPECIAL : 0;
    m->reader.with_origins = (m->starts = starts) != NULL;
    m->reader.refused = m->output.dropped = false;
    m->count = 0;
    m->queue->output = &m->output;
    bool ok = ints_reserve(&m->output.ids, COPY_BLOCK) &&
              pretokenize(m->pretokenizer, (const uint8_t *)text.bytes, text.size, &m->reader) &&
              queue_flush(m->queue);
    count_ids(m);
    return ok;
}

void meter_free(Meter *m, bool failed) {
    if (m->queue) queue_rest(m->queue, failed);
    reader_free(&m->reader);
    free(m->output.ids.data);
    free(m->spans.data);
    free(m->long_words);
}
