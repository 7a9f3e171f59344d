#include "chunk/pack.h"

/* The text is tokenized a block at a time, just ahead of the chunks, so that counting a chunk finds its
 * words in the processor's cache. A block's edge only shifts an estimate. */
enum { BLOCK_BYTES = 1 << 15, SEARCHED_FOR_A_SPACE = 1 << 10 };
enum { SLACK = 3 };      /* tokens by which any estimate may be too high */
enum { LONG_WORD = 12 }; /* tokens within which a first word's end is looked for */

/* After a failure, the functions here return anything, and the loops end. */
typedef struct {
    Prose text;
    Ruler *ruler;
    Sizes sizes;
    bool ok;
    Ints starts;     /* of the tokens near the current chunk */
    size_t measured; /* the text has been tokenized up to here */
    Cuts strong, found, ahead;
    size_t passed; /* strong cuts that lie before the current chunk */
    Bytes joined;  /* the prefix, then a chunk */
} Packer;

typedef enum { STRONG_CUTS, WORD_CUTS, GRAPHEME_CUTS } Tier;

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

static size_t char_start(const Packer *p, size_t at) {
    while (at < p->text.size && is_continuation(p->text.bytes[at])) at--;
    return at;
}

static Utf8 slice(const Packer *p, size_t start, size_t end) {
    return (Utf8){(const char *)p->text.bytes + start, end - start};
}

/* ---- Estimates, from one tokenization of the whole text ---- */

static bool measure_block(Packer *p) {
    const uint8_t *bytes = p->text.bytes;
    size_t start = p->measured, end = char_start(p, least(start + BLOCK_BYTES, p->text.size));
    if (!p->ok || start == end) return false;
    for (size_t at = end; end < p->text.size && at > end - SEARCHED_FOR_A_SPACE; at--)
        if (bytes[at] == ' ' && bytes[at - 1] > ' ') {
            end = at;
            break;
        }
    p->measured = end;
    size_t held = p->starts.size;
    p->ok = p->ruler->token_starts(p->ruler, slice(p, start, end), &p->starts);
    for (size_t i = held; i < p->starts.size; i++) p->starts.data[i] += (uint32_t)start;
    return p->ok;
}

static size_t tokens_before(Packer *p, size_t at) {
    while (p->measured <= at && measure_block(p)) {}
    size_t low = 0;
    for (size_t count = p->starts.size; count; count /= 2)
        low += (p->starts.data[low + count / 2] < at) * (count - count / 2);
    return low;
}

static size_t token_at(Packer *p, size_t at) {
    size_t index = tokens_before(p, at);
    return index - (index && (index == p->starts.size || char_start(p, p->starts.data[index]) > at));
}

static size_t estimate(Packer *p, size_t start, size_t end) {
    size_t last = tokens_before(p, end);
    return start < end ? last - token_at(p, start) : 0;
}

/* Where this many tokens from `start` end. */
static size_t reach(Packer *p, size_t start, size_t tokens) {
    size_t index = token_at(p, start) + tokens;
    while (index >= p->starts.size && measure_block(p)) {}
    return index < p->starts.size ? char_start(p, p->starts.data[index]) : p->text.size;
}

static void forget_before(Packer *p, size_t at) {
    while (p->strong.data[p->passed].end <= at) p->passed++;
    size_t count = token_at(p, at);
    if (count <= p->starts.size / 2) return;
    p->starts.size -= count;
    memmove(p->starts.data, p->starts.data + count, p->starts.size * sizeof *p->starts.data);
}

static size_t count_exactly(Packer *p, size_t start, size_t end, bool with_prefix) {
    Utf8 text = slice(p, start, end);
    if (with_prefix && p->sizes.prefix.size) {
        p->joined.size = p->sizes.prefix.size;
        p->ok = p->ok && bytes_extend(&p->joined, p->text.bytes + start, end - start);
        text = (Utf8){(const char *)p->joined.data, p->joined.size};
    }
    size_t count = 0;
    p->ok = p->ok && p->ruler->count(p->ruler, text, &count);
    return count;
}

/* ---- Choosing a cut ---- */

/* Those that end after `from`, and no later than `to`. The result borrows the strong cuts, or `room`. */
static Cuts cuts_between(Packer *p, Tier tier, size_t from, size_t to, Cuts *room) {
    if (tier != STRONG_CUTS) {
        p->ok = p->ok && (tier == WORD_CUTS ? find_word_cuts : find_grapheme_cuts)(&p->text, from, to, room);
        return *room;
    }
    Cut *first = p->strong.data + p->passed, *end = p->strong.data + p->strong.size, *last;
    while (first < end && first->end <= from) first++;
    for (last = first; last < end && last->end <= to; last++) {}
    return (Cuts){first, (size_t)(last - first)};
}

/* By how much an estimate may be too high: a cut can turn all the first word's tokens into one. */
static size_t slack_at(Packer *p, size_t start) {
    Cuts cuts = cuts_between(p, WORD_CUTS, start, reach(p, start, LONG_WORD), &p->ahead);
    size_t tokens = cuts.size ? estimate(p, start, cuts.data[0].end) : 0;
    return tokens > SLACK ? tokens : SLACK;
}

/* Whether the section, paragraph, sentence or word that follows a cut fits into a chunk. */
static bool next_unit_fits(Packer *p, Tier tier, Cut cut) {
    size_t to = reach(p, cut.next, p->sizes.room - p->sizes.overlap + slack_at(p, cut.next));
    Cuts cuts = cuts_between(p, tier, cut.next, to, &p->ahead);
    for (size_t i = 0; i < cuts.size; i++)
        if (cuts.data[i].strength >= cut.strength) return true;
    return false;
}

static Cut choose(Packer *p, size_t start, Cut last, size_t ceiling) {
    const struct {
        Tier tier;
        size_t slack;
    } tries[] = {{STRONG_CUTS, slack_at(p, start)}, {WORD_CUTS, 0}, {WORD_CUTS, SLACK}, {GRAPHEME_CUTS, 0}};
    size_t room = p->sizes.room, left = room - least(room, estimate(p, start, last.end));
    size_t likely = reach(p, start, room);
    Cut best = {.next = last.next};
    for (size_t try = 0; try < sizeof tries / sizeof *tries; try++) {
        size_t to = least(ceiling, reach(p, start, room + tries[try].slack));
        Cuts cuts = cuts_between(p, tries[try].tier, best.next, to, &p->found);
        for (size_t i = 0; i < cuts.size;) {
            size_t strongest = i;
            for (; i < cuts.size; i++) /* one in the slack seldom fits, so it has to be stronger */
                if (cuts.data[i].strength >= cuts.data[strongest].strength + (cuts.data[i].end > likely))
                    strongest = i;
            best = cuts.data[strongest];
            i = strongest + 1;
            bool is_full = estimate(p, last.next, best.end) * (best.strength >= HEADING ? 4 : 2) >= left;
            if (best.end == p->text.size || is_full || next_unit_fits(p, tries[try].tier, best)) return best;
        }
    }
    return best;
}

static size_t halfway(const Packer *p, size_t start, size_t end) {
    size_t middle = start;
    for (bool moves = false; start < end; start = next_char(p->text.bytes, start), moves = !moves)
        if (moves) middle = next_char(p->text.bytes, middle);
    return middle;
}

/* The chunk from `span->start` on, which goes past the cut `*last`. It replaces that cut. */
static void next_chunk(Packer *p, Span *span, Cut *last) {
    size_t ceiling = p->text.size, room = p->sizes.room;
    for (bool tried_grapheme = false; p->ok;) {
        size_t start = span->start, one_character = next_char(p->text.bytes, start);
        Cut cut = choose(p, start, *last, ceiling);
        if (start < last->next && cut.strength < (last->strength >= WORD ? IDEOGRAPH : GRAPHEME)) {
            span->start = last->next;
            ceiling = p->text.size;
            continue;
        }
        if (!cut.strength && !tried_grapheme) {
            tried_grapheme = true;
            size_t to = reach(p, start, 2 * room + SLACK);
            cut = grapheme_cut(&p->text, start, to > one_character ? to : one_character);
        }
        if (!cut.strength) {
            size_t end = least(ceiling, reach(p, start, room));
            cut.end = cut.next = (uint32_t)(end > one_character ? end : one_character);
            cut.strength = CHARACTER;
        }
        *span = (Span){start, cut.end, count_exactly(p, start, cut.end, true)};
        if (span->tokens <= p->sizes.limit || cut.end == one_character) {
            *last = cut;
            return;
        }
        size_t estimated = estimate(p, start, cut.end), excess = span->tokens - p->sizes.limit;
        size_t lower = estimated > excess ? reach(p, start, estimated - excess) : halfway(p, start, cut.end);
        ceiling = least(ceiling, least(lower, previous_char(p->text.bytes, cut.end)));
    }
}

/* The strongest cut that leaves at least half the overlap, or else the earliest between words. */
static Cut choose_overlap(Packer *p, Span span, Cut last, size_t earliest, size_t latest) {
    Strength weakest = last.strength < IDEOGRAPH ? GRAPHEME : IDEOGRAPH;
    Cut shorter = {0};
    for (Tier tier = STRONG_CUTS; tier <= GRAPHEME_CUTS; tier++) {
        /* Words can be found from anywhere; graphemes only from a known boundary. */
        size_t from = tier == WORD_CUTS ? skip_blanks_back(&p->text, least(earliest, span.end)) : 0;
        from = from > span.start ? previous_char(p->text.bytes, from) : span.start;
        Cuts cuts = cuts_between(p, tier, from, span.end - 1, &p->found);
        Cut best = {0};
        for (size_t i = cuts.size; i-- && cuts.data[i].next >= earliest;) {
            Cut cut = cuts.data[i];
            if (cut.strength >= weakest && cut.end > latest) shorter = cut;
            else if (cut.strength >= weakest && cut.strength >= best.strength) best = cut;
        }
        if (best.strength) return best;
    }
    return shorter;
}

static size_t next_start(Packer *p, Span span, Cut last) {
    size_t overlap = p->sizes.overlap;
    if (!overlap || last.strength == CHARACTER) return last.next;
    size_t end = tokens_before(p, span.end), held = estimate(p, span.start, span.end);
    if (!held) return last.next;
    size_t earliest = char_start(p, p->starts.data[end - least(held, overlap)]);
    size_t latest = char_start(p, p->starts.data[end - least(held, (overlap + 1) / 2)]);
    for (Cut cut; p->ok && (cut = choose_overlap(p, span, last, earliest, latest)).strength;) {
        if (count_exactly(p, cut.next, span.end, false) <= overlap) return cut.next;
        earliest = next_char(p->text.bytes, cut.next);
    }
    return last.next;
}

/* Joins it to the chunk before, if the two fit into one. */
static Span add_span(Packer *p, Spans *spans, Span span) {
    size_t start = spans->size ? spans->data[spans->size - 1].start : 0;
    if (spans->size && estimate(p, start, span.end) <= p->sizes.room + LONG_WORD) {
        Span both = {start, span.end, count_exactly(p, start, span.end, true)};
        if (both.tokens <= p->sizes.limit) return spans->data[spans->size - 1] = both;
    }
    Span *data = grown(spans->data, &spans->capacity, spans->size + 1, sizeof *data);
    if (data) (spans->data = data)[spans->size++] = span;
    p->ok = p->ok && data;
    return span;
}

bool pack_chunks(Prose text, Ruler *ruler, Sizes sizes, Spans *spans) {
    text.size = skip_blanks_back(&text, text.size);
    Span span = {skip_blanks(&text, 0)};
    Cut last = {(uint32_t)span.start, (uint32_t)span.start, END};
    Packer p = {text, ruler, sizes, .measured = span.start};
    p.ok = !text.size || (bytes_extend(&p.joined, (const uint8_t *)sizes.prefix.bytes, sizes.prefix.size) &&
                          find_strong_cuts(&text, span.start, &p.strong));
    while (p.ok && last.end < text.size) {
        next_chunk(&p, &span, &last);
        span = add_span(&p, spans, span);
        if (!p.ok || span.tokens > sizes.limit || last.end == text.size) break;
        forget_before(&p, span.start);
        span.start = next_start(&p, span, last);
    }
    free(p.starts.data);
    free(p.strong.data);
    free(p.found.data);
    free(p.ahead.data);
    free(p.joined.data);
    return p.ok;
}
