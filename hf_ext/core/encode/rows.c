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
    size_t inputs_ended, shape_capacity;
    Ints word_ids;      /* one for each of the output's ids, up to the last word that has ended */
    uint32_t next_word; /* of the text that is next to end */
    bool word_is_open;  /* with `has_no_words`: text has been read since the last added token */
} Writer;

static size_t text_start(const Writer *w) { return w->ended ? w->lengths[0] : 0; }

/* Asks for less text as the ids near enough, and for none once they are there. */
static void ask_for_more(Writer *w) {
    size_t have = w->output.ids.size - text_start(w), lacking = have < w->enough ? w->enough - have : 0;
    w->reader.wanted =
        lacking < MOST_WANTED / BYTES_WANTED_PER_ID ? lacking * BYTES_WANTED_PER_ID : MOST_WANTED;
}

/* Gives the next word id to the ids that have none yet. */
static bool end_word(void *writer) {
    Writer *w = writer;
    Ints *word_ids = &w->word_ids;
    if (!ints_reserve(word_ids, w->output.ids.size - word_ids->size)) return false;
    while (word_ids->size < w->output.ids.size) word_ids->data[word_ids->size++] = w->next_word;
    w->next_word++;
    return true;
}

static bool close_word(Writer *w) {
    w->word_is_open = false;
    return w->eager ? end_word(w) : queue_word_end(w->queue);
}

/* Whether word ids count the pre-tokenizer's words, and not the caller's. */
static bool numbers_own_words(const RowOptions *o) { return o->with_word_ids && !o->split_into_words; }

static bool queue_text(Writer *w, const Text *text, const Words *words) {
    w->word_is_open = w->options->has_no_words;
    if (!numbers_own_words(w->options) || w->word_is_open)
        return queue_words(w->queue, text->bytes, text->size, words);
    for (size_t i = 0; i < words->count; i++) {
        size_t start = words->starts[i];
        if (!queue_word(w->queue, text->bytes + start, words->ends[i] - start, text->size - start) ||
            !queue_word_end(w->queue))
            return false;
    }
    return true;
}

static bool read_words(Reader *reader, const Text *text, const Words *words) {
    Writer *w = (Writer *)reader;
    if (!queue_text(w, text, words)) return false;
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
    bool is_word = numbers_own_words(w->options);
    if (is_word && w->word_is_open && !close_word(w)) return false;
    if (!(w->eager ? ints_push(&w->output.ids, id) : queue_id(w->queue, id))) return false;
    if (is_word && !close_word(w)) return false;
    if (!w->eager) return true;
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

/* `starts` has the place of each text's window among the output's ids. */
static bool write_part(Writer *w, Part part, Shape shape, const size_t starts[2]) {
    Ints *offsets = &w->rows->offsets, *word_ids = &w->rows->word_ids;
    bool is_special = part.id < FIRST_TEXT;
    size_t count = part_length(part, shape), first = is_special ? 0 : starts[part.id - FIRST_TEXT];
    if (!count) return true;
    if (w->options->with_offsets) {
        if (!ints_reserve(offsets, 2 * count)) return false;
        uint32_t *next = offsets->data + offsets->size;
        if (is_special) next[0] = next[1] = 0;
        else write_offsets(w->places.data + first, count, w->options->trimming, next);
        offsets->size += 2 * count;
    }
    if (w->options->with_word_ids && !(is_special ? ints_push(word_ids, NO_NUMBER)
                                                  : ints_extend(word_ids, w->word_ids.data + first, count)))
        return false;
    return ints_extend(&w->rows->ids, is_special ? &part.id : w->output.ids.data + first, count);
}

/* Writes the row that has, of each text, the window of that number. A full window has `kept` ids. */
static bool write_window(Writer *w, const size_t kept[2], const size_t numbers[2]) {
    const RowOptions *o = w->options;
    Rows *rows = w->rows;
    Shape shape, *shapes = grown(rows->shapes, &w->shape_capacity, rows->count + 1, sizeof shape);
    if (!shapes) return false;
    rows->shapes = shapes;
    size_t starts[2];
    for (size_t i = 0; i < 2; i++) {
        size_t passed = numbers[i] * (kept[i] - o->stride), left = w->lengths[i] - passed;
        shape.of_text[i] = (uint32_t)(left < kept[i] ? left : kept[i]);
        starts[i] = (i ? w->lengths[0] : 0) + (o->keep_last ? left - shape.of_text[i] : passed);
    }
    shapes[rows->count++] = shape;
    for (size_t i = 0; i < o->part_count; i++)
        if (!write_part(w, o->parts[i], shape, starts)) return false;
    if (!o->with_windows) return true;
    return ints_push(&rows->windows, (uint32_t)w->inputs_ended) &&
           ints_push(&rows->windows, (numbers[0] > 0) | (numbers[1] > 0) << 1) &&
           watch_work(w->output.watch, row_length(o, shape));
}

/* False, with the counts untouched, if a text is cut to no more ids than the stride. */
static bool count_windows(const Writer *w, const size_t kept[2], size_t counts[2]) {
    size_t stride = w->options->stride;
    for (size_t i = 0; i < 2; i++)
        if (kept[i] < w->lengths[i] && kept[i] <= stride) return false;
    for (size_t i = 0; i < 2; i++)
        if (kept[i] < w->lengths[i]) counts[i] = 2 + (w->lengths[i] - kept[i] - 1) / (kept[i] - stride);
    return true;
}

/* All but the first. In the library's order, each later window of the text that leads in the template meets
 * every window of the other. Then its first window meets the other's later ones. */
static bool write_overflow(Writer *w, const size_t kept[2], const size_t counts[2]) {
    const Part *part = w->options->parts;
    while (part->id < FIRST_TEXT) part++;
    size_t lead = part->id - FIRST_TEXT, numbers[2];
    for (size_t turn = 1; turn <= counts[lead]; turn++) {
        numbers[lead] = turn % counts[lead];
        for (numbers[!lead] = !numbers[lead]; numbers[!lead] < counts[!lead]; numbers[!lead]++)
            if (!write_window(w, kept, numbers)) return false;
    }
    return true;
}

static void begin_row(Writer *w) {
    w->output.ids.size = w->places.size = w->word_ids.size = w->ended = w->lengths[1] = 0;
}

static bool end_row(Writer *w) {
    const RowOptions *o = w->options;
    size_t kept[2] = {w->lengths[0], w->lengths[1]}, counts[2] = {1, 1}, first[2] = {0, 0};
    bool fits = fit_lengths(o, kept) && (!o->with_windows || count_windows(w, kept, counts));
    if (!fits && !ints_push(&w->rows->refused, (uint32_t)w->inputs_ended)) return false;
    if (!write_window(w, kept, first) || (o->with_windows && !write_overflow(w, kept, counts))) return false;
    w->inputs_ended++;
    begin_row(w);
    return true;
}

/* Once all the ids of a text are in the output. */
static bool close_text(Writer *w) {
    if (w->options->with_word_ids && !end_word(w)) return false;
    w->next_word = 0;
    w->lengths[w->ended] = w->output.ids.size - text_start(w);
    w->ended++;
    return true;
}

static bool end_text(void *writer) {
    Writer *w = writer;
    return close_text(w) && (w->ended < w->options->text_count || end_row(w));
}

/* A text, or one of the words that the caller has split it into. Offsets count from its start. */
static bool read_string(Writer *w, const char *bytes, size_t size) {
    size_t first = w->places.size;
    w->word_is_open = false;
    if (!pretokenize(w->pretokenizer, (const uint8_t *)bytes, size, &w->reader)) return false;
    if (w->places.size > first && !w->reader.refused)
        count_characters(&w->places, first, (const uint8_t *)bytes);
    return true;
}

static bool read_text(Writer *w, Utf8 text) {
    if (w->eager) ask_for_more(w);
    else w->reader.wanted = MOST_WANTED;
    if (!w->options->split_into_words) return read_string(w, text.bytes, text.size);
    for (size_t at = 0, end; at < text.size && w->reader.wanted; at = end + 1) {
        for (end = at; end < text.size && (uint8_t)text.bytes[end] != WORD_BREAK;) end++;
        if (!read_string(w, text.bytes + at, end - at) || (w->options->with_word_ids && !close_word(w)))
            return false;
    }
    return true;
}

/* Reads a row's texts through to their ids, but leaves the row open. */
static bool read_eagerly(Writer *w, const Utf8 *texts, size_t enough) {
    begin_row(w);
    w->enough = enough;
    while (w->ended < w->options->text_count && !w->reader.refused)
        if (!read_text(w, texts[w->ended]) || !close_text(w)) return false;
    if (w->reader.refused) w->lengths[0] = w->lengths[1] = 0;
    return true;
}

static bool write_eagerly(Writer *w, const Utf8 *texts) {
    const RowOptions *o = w->options;
    if (!queue_flush(w->queue)) return false;
    w->rows->dropped |= w->output.dropped;
    w->output.dropped = false;
    /* One id past the limit tells a text that is too long from one that just fits. */
    size_t enough = o->keep_last || o->with_windows || o->limit == SIZE_MAX ? SIZE_MAX : o->limit + 1;
    if (!read_eagerly(w, texts, enough)) return false;
    /* The odd token of a pair goes to the longer text, so two long ones have to be read to their ends. */
    bool needs_lengths =
        o->strategy == LONGEST_FIRST && o->limit % 2 && w->lengths[0] >= enough && w->lengths[1] >= enough;
    return (!needs_lengths || read_eagerly(w, texts, SIZE_MAX)) && end_row(w);
}

static bool write_input(Writer *w, const Utf8 *texts, size_t number) {
    const RowOptions *o = w->options;
    size_t size = texts[0].size + (o->text_count == 2 ? texts[1].size : 0);
    w->eager = o->with_offsets || (size / BYTES_WANTED_PER_ID > o->limit && !o->with_windows);
    w->reader.refused = false;
    if (w->eager && !write_eagerly(w, texts)) return false;
    for (size_t i = 0; !w->eager && i < o->text_count; i++)
        if (!read_text(w, texts[i]) || !queue_text_end(w->queue)) return false;
    return !w->reader.refused || ints_push(&w->rows->refused, (uint32_t)number);
}

static bool begin_rows(Writer *w, size_t count, Watch *watch) {
    w->reader = (Reader){read_words, read_added, watch, .with_origins = w->options->with_offsets};
    w->reader.ignored = w->options->split_special_tokens ? SPECIAL : 0;
    w->output = (Output){.end_text = end_text, w, watch, .end_word = end_word};
    w->queue->output = &w->output;
    w->shape_capacity = count + 1;
    w->rows->shapes = malloc(w->shape_capacity * sizeof(Shape));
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
    free(w->word_ids.data);
    return ok;
}

bool encode_rows(Queue *queue, const Pretokenizer *pretokenizer, const RowOptions *options, const Utf8 *texts,
                 size_t row_count, Rows *rows, Watch *watch) {
    Writer w = {.queue = queue, pretokenizer, options, rows};
    bool ok = begin_rows(&w, row_count, watch);
    for (size_t i = 0; ok && i < row_count; i++) ok = write_input(&w, texts + i * options->text_count, i);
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
    free(rows->word_ids.data);
    free(rows->windows.data);
    *rows = (Rows){0};
}
