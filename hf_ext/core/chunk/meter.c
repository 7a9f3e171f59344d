#include "chunk/meter.h"

static void count_ids(Meter *m) {
    m->count += m->output.ids.size;
    m->output.ids.size = 0;
}

/* For a word with a token whose size depends on the word. */
static bool measure_word(Meter *m, const Text *text, size_t start, size_t end, uint32_t **out) {
    m->spans.size = 0;
    if (!queue_measure(m->queue, text->bytes + start, end - start, &m->spans)) return false;
    for (size_t i = 0; i < m->spans.size; i += 2) *(*out)++ = origin_of(text, start + m->spans.data[i]);
    return true;
}

/* For words that have just been flushed. It takes half the time of `place_words`, which finds ends too. */
static bool place_tokens(Meter *m, const Text *text, const Words *words) {
    const uint32_t *ids = m->output.ids.data, *first_sizes = m->queue->model->first_sizes,
                   *later_sizes = m->queue->model->later_sizes;
    if (!ints_reserve(m->starts, m->output.ids.size)) return false;
    uint32_t *begin = m->starts->data + m->starts->size, *out = begin;
    for (size_t i = 0; i < words->count; i++) {
        uint32_t *first = out, at = words->starts[i], end = words->ends[i],
                 size = first_sizes[ids[out - begin]];
        for (*out++ = origin_of(text, at); size && (at += size) < end; *out++ = origin_of(text, at))
            size = later_sizes[ids[out - begin]];
        if (size) continue;
        out = first;
        if (!measure_word(m, text, words->starts[i], end, &out)) return false;
    }
    m->starts->size += m->output.ids.size;
    count_ids(m);
    return true;
}

static bool read_words(Reader *reader, const Text *text, const Words *words) {
    Meter *m = (Meter *)reader;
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
}
