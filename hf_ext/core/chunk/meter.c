#include "chunk/meter.h"

static void count_ids(Meter *m) {
    m->count += m->output.ids.size;
    m->output.ids.size = 0;
}

static bool read_words(Reader *reader, const Text *text, const Words *words) {
    Meter *m = (Meter *)reader;
    if (!queue_words(m->queue, text->bytes, text->size, words)) return false;
    if (!reader->with_origins) {
        count_ids(m);
        return !(text->is_copy && m->queue->borrows) || queue_flush(m->queue);
    }
    if (!queue_flush(m->queue)) return false;
    if (!m->output.dropped) return place_words(m->queue, text, words, (Trimming){0}, &m->places);
    reader->refused = true; /* the tokens' sizes no longer add up to the words' */
    reader->wanted = 0;
    return true;
}

static bool read_added(Reader *reader, uint32_t id, const Text *token) {
    Meter *m = (Meter *)reader;
    if (reader->with_origins)
        return ints_push(&m->output.ids, id) && place_added(token, NULL, (Trimming){0}, &m->places);
    m->count++;
    return true;
}

bool meter_read(Meter *m, Utf8 text, bool with_places) {
    m->reader.read_words = read_words;
    m->reader.read_added = read_added;
    m->reader.watch = m->output.watch = m->watch;
    m->reader.wanted = MOST_WANTED;
    m->reader.ignored = m->split_special_tokens ? SPECIAL : 0;
    m->reader.with_origins = with_places;
    m->reader.refused = m->output.dropped = false;
    m->count = m->places.size = 0;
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
    free(m->places.data);
}
