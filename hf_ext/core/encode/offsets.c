#include "encode/offsets.h"

enum { BYTE_LEVEL_SPACE = 0x120 }; /* Ġ */

static bool push_place(Places *places, const Text *text, size_t start, size_t end, Margins margins) {
    Place *data = grown(places->data, &places->capacity, places->size + 1, sizeof *data);
    if (!data) return false;
    places->data = data;
    data[places->size++] = (Place){origin_of(text, start), origin_of(text, end - 1), margins};
    return true;
}

/* The spans of a word's tokens, from their sizes. None if a size depends on the word. */
static bool add_up_sizes(const Model *model, const uint32_t *ids, size_t size, Ints *spans) {
    for (uint32_t start = 0, end; start < size; start = end) {
        end = start + (start ? model->later_sizes : model->first_sizes)[*ids++];
        if (end == start) {
            spans->size = 0;
            break;
        }
        if (!ints_push(spans, start) || !ints_push(spans, end)) return false;
    }
    return true;
}

bool place_words(Queue *q, const Text *text, const Words *words, Trimming trimming, Places *places) {
    Ints spans = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < words->count; i++) {
        const uint32_t *ids = q->output->ids.data + places->size;
        size_t start = words->starts[i], size = words->ends[i] - start;
        spans.size = 0;
        ok = add_up_sizes(q->model, ids, size, &spans) &&
             (spans.size || queue_measure(q, text->bytes + start, size, &spans));
        for (size_t at = 0; ok && at < spans.size; at += 2, ids++)
            ok = push_place(places, text, start + spans.data[at], start + spans.data[at + 1],
                            trimming.margins ? trimming.margins[*ids] : (Margins){0});
    }
    free(spans.data);
    return ok;
}

bool place_added(const Text *token, const uint8_t *classes, Trimming trimming, Places *places) {
    Margins margins = {0};
    bool all_spaces = true;
    for (size_t at = 0; trimming.margins && at < token->size;) {
        uint32_t code = read_char(token->bytes, &at);
        bool is_space = classes[code] & SPACE || code == BYTE_LEVEL_SPACE;
        all_spaces &= is_space;
        margins = (Margins){margins.leading + all_spaces, is_space ? margins.trailing + 1 : 0};
    }
    return push_place(places, token, 0, token->size, margins);
}

/* From token to token neither origin falls, though a token may start before the last one ended. */
void count_characters(Places *places, size_t first, const uint8_t *text) {
    uint32_t first_byte = 0, first_character = 0, last_byte = 0, last_character = 0;
    for (Place *place = places->data + first; place < places->data + places->size; place++) {
        while (first_byte < place->first) first_character += !is_continuation(text[++first_byte]);
        while (last_byte < place->last) last_character += !is_continuation(text[++last_byte]);
        place->first = first_character;
        place->last = last_character;
    }
}

void write_offsets(const Place *places, size_t count, Trimming trimming, uint32_t *offsets) {
    for (size_t i = 0; i < count; i++) {
        uint32_t start = places[i].first, end = places[i].last + 1;
        Margins margins = places[i].margins;
        if (trimming.spares_prefix_space && margins.leading == 1 && (!i || !start)) margins.leading = 0;
        start = margins.leading < end - start ? start + margins.leading : end;
        if (margins.trailing <= end) end = margins.trailing < end - start ? end - margins.trailing : start;
        offsets[2 * i] = start;
        offsets[2 * i + 1] = end;
    }
}
