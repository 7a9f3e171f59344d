#include "encode/rows.h"

enum { BYTES_WANTED_PER_ID = 2 };

/* The queue's output holds the ids of the row that is next to end, text after text. */
typedef struct {
    Reader reader; /* first, so that a Reader pointer is also the Writer's */
    Output output;
    Places places;
    size_t lengths[2], ended; /* of the texts of that row that have ended */
    Queue *queue;
    const Pretokenizer *pretokenizer;
    const RowOptions *options;
    Rows *rows;
    bool eager;    /* this row's ids are needed as they come, for offsets or to stop early */
    size_t enough; /* ids of a text after which it may stop */
} Writer;

static size_t text_start(const Writer *w) { return w->ended ? w->lengths[0] : 0; }

/* Asks for less text as the ids near enough, and for none once they are there. */
static void ask_for_more(Writer *w) {
    size_t have = w->output.ids.size - text_start(w), lacking = have < w->enough ? w->enough - have : 0;
    w->reader.wanted =
        lacking < MOST_WANTED / BYTES_WANTED_PER_ID ? lacking * BYTES_WANTED_PER_ID : MOST_WANTED;
}

static bool read_words(Reader *reader, const Text *text, const Words *words) {
    Writer *w = (Writer *)reader;
    if (!queue_words(w->queue, text->bytes, text->size, words)) return false;
    if (!w->eager) return !(text->is_copy && w->queue->borrows) || queue_flush(w->queue);
    if (!queue_flush(w->queue)) return false;
    ask_for_more(w);
    if (!w->options->with_offsets) return true;
    if (!w->output.dropped) return place_words(w->queue, text, words, w->options->trimming, &w->places);
    /* After a dropped byte, the library's offsets are shifted in a way of its own. */
    reader->refused = true;
    reader->wanted = 0;
    return true;
}

static bool read_added(Reader *reader, uint32_t id, const Text *token) {
    Writer *w = (Writer *)reader;
    if (!w->eager) return queue_id(w->queue, id);
    if (!ints_push(&w->output.ids, id)) return false;
    ask_for_more(w);
    return !w->options->with_offsets ||
           place_added(token, w->pretokenizer->splitter.classes, w->options->trimming, &w->places);
}

/* Shortens the lengths to fit. False where the library would raise an error. */
static bool fit_lengths(const RowOptions *o, size_t lengths[2]) {
    if (lengths[0] + lengths[1] <= o->limit) return true;
    size_t cut = o->strategy == LONGEST_FIRST ? o->text_count == 2 && lengths[1] >= lengths[0]
                                              : o->strategy == ONLY_SECOND;
    size_t *other = &lengths[!cut];
    if ((o->strategy == LONGEST_FIRST || !o->limit) && *other > o->limit / 2) *other = o->limit / 2;
    if (o->limit && *other >= o->limit) return false;
    lengths[cut] = o->limit - *other;
    return true;
}

static bool write_part(Writer *w, Part part, Shape shape) {
    Ints *offsets = &w->rows->offsets;
    size_t count = part_length(part, shape), first = 0;
    if (part.id >= FIRST_TEXT) {
        first = part.id == SECOND_TEXT ? w->lengths[0] : 0;
        if (w->options->keep_last) first += w->lengths[part.id - FIRST_TEXT] - count;
    }
    if (w->options->with_offsets && count) {
        if (!ints_reserve(offsets, 2 * count)) return false;
        uint32_t *next = offsets->data + offsets->size;
        if (part.id < FIRST_TEXT) next[0] = next[1] = 0;
        else write_offsets(w->places.data + first, count, w->options->trimming, next);
        offsets->size += 2 * count;
    }
    return ints_extend(&w->rows->ids, part.id < FIRST_TEXT ? &part.id : w->output.ids.data + first, count);
}

static void begin_row(Writer *w) { w->output.ids.size = w->places.size = w->ended = w->lengths[1] = 0; }

static bool end_row(Writer *w) {
    size_t kept[2] = {w->lengths[0], w->lengths[1]};
    if (!fit_lengths(w->options, kept) && !ints_push(&w->rows->refused, (uint32_t)w->rows->count))
        return false;
    Shape shape = w->rows->shapes[w->rows->count++] = (Shape){{(uint32_t)kept[0], (uint32_t)kept[1]}};
    for (size_t i = 0; i < w->options->part_count; i++)
        if (!write_part(w, w->options->parts[i], shape)) return false;
    begin_row(w);
    return true;
}

static bool end_text(void *writer) {
    Writer *w = writer;
    w->lengths[w->ended] = w->output.ids.size - text_start(w);
    return ++w->ended < w->options->text_count || end_row(w);
}

static bool read_text(Writer *w, Utf8 text) {
    if (w->eager) ask_for_more(w);
    else w->reader.wanted = MOST_WANTED;
    return pretokenize(w->pretokenizer, (const uint8_t *)text.bytes, text.size, &w->reader);
}

/* Reads a row's texts through to their ids, but leaves the row open. */
static bool read_eagerly(Writer *w, const Utf8 *texts, size_t enough) {
    begin_row(w);
    w->enough = enough;
    for (; w->ended < w->options->text_count && !w->reader.refused; w->ended++) {
        if (!read_text(w, texts[w->ended])) return false;
        w->lengths[w->ended] = w->output.ids.size - text_start(w);
        if (w->places.size && !w->reader.refused)
            count_characters(&w->places, text_start(w), (const uint8_t *)texts[w->ended].bytes);
    }
    if (w->reader.refused) w->lengths[0] = w->lengths[1] = 0;
    return true;
}

static bool write_eagerly(Writer *w, const Utf8 *texts) {
    const RowOptions *o = w->options;
    if (!queue_flush(w->queue)) return false;
    w->rows->dropped |= w->output.dropped;
    w->output.dropped = false;
    /* One id past the limit tells a text that is too long from one that just fits. */
    size_t enough = o->keep_last || o->limit == SIZE_MAX ? SIZE_MAX : o->limit + 1;
    if (!read_eagerly(w, texts, enough)) return false;
    /* The odd token of a pair goes to the longer text, so two long ones have to be read to their ends. */
    bool needs_lengths =
        o->strategy == LONGEST_FIRST && o->limit % 2 && w->lengths[0] >= enough && w->lengths[1] >= enough;
    return (!needs_lengths || read_eagerly(w, texts, SIZE_MAX)) && end_row(w);
}

static bool write_row(Writer *w, const Utf8 *texts, size_t number) {
    const RowOptions *o = w->options;
    size_t size = texts[0].size + (o->text_count == 2 ? texts[1].size : 0);
    w->eager = o->with_offsets || size / BYTES_WANTED_PER_ID > o->limit;
    w->reader.refused = false;
    if (w->eager && !write_eagerly(w, texts)) return false;
    for (size_t i = 0; !w->eager && i < o->text_count; i++)
        if (!read_text(w, texts[i]) || !queue_text_end(w->queue)) return false;
    return !w->reader.refused || ints_push(&w->rows->refused, (uint32_t)number);
}

static bool begin_rows(Writer *w, size_t count, Watch *watch) {
    w->reader = (Reader){read_words, read_added, watch, .with_origins = w->options->with_offsets};
    w->reader.ignored = w->options->split_special_tokens ? SPECIAL : 0;
    w->output = (Output){.end_text = end_text, w, watch};
    w->queue->output = &w->output;
    w->rows->shapes = malloc((count + 1) * sizeof(Shape));
    return w->rows->shapes && ints_reserve(&w->output.ids, COPY_BLOCK) &&
           ints_reserve(&w->rows->ids, COPY_BLOCK);
}

static bool end_rows(Writer *w, bool ok) {
    ok = ok && queue_flush(w->queue);
    queue_rest(w->queue, !ok);
    w->rows->dropped |= w->output.dropped;
    reader_free(&w->reader);
    free(w->output.ids.data);
    free(w->places.data);
    return ok;
}

bool encode_rows(Queue *queue, const Pretokenizer *pretokenizer, const RowOptions *options, const Utf8 *texts,
                 size_t row_count, Rows *rows, Watch *watch) {
    Writer w = {.queue = queue, pretokenizer, options, rows};
    bool ok = begin_rows(&w, row_count, watch);
    for (size_t i = 0; ok && i < row_count; i++) ok = write_row(&w, texts + i * options->text_count, i);
    return end_rows(&w, ok);
}

bool encode_each_word(Queue *queue, Strings words, Rows *rows, Watch *watch) {
    const Part text = {FIRST_TEXT, 0};
    const RowOptions options = {.text_count = 1, &text, 1, SIZE_MAX};
    Writer w = {.queue = queue, .options = &options, rows};
    Words one = {.starts = one.cuts, one.cuts + 1};
    bool ok = begin_rows(&w, words.count, watch);
    for (size_t i = 0; ok && i < words.count; i++) {
        one.ends[0] = (uint32_t)string_size(words, i);
        one.count = one.ends[0] > 0;
        size_t readable = (size_t)(words.bounds[words.count] - words.bounds[i]);
        ok = queue_words(queue, string_at(words, i), readable, &one) && queue_text_end(queue);
    }
    return end_rows(&w, ok);
}

void rows_free(Rows *rows) {
    free(rows->ids.data);
    free(rows->offsets.data);
    free(rows->shapes);
    free(rows->refused.data);
    *rows = (Rows){0};
}
