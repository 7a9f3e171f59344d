/* Where in the caller's text each token lies. */
#ifndef HF_EXT_OFFSETS_H
#define HF_EXT_OFFSETS_H

#include "encode/queue.h"

/* The spaces that a token starts and ends with, in characters. */
typedef struct {
    uint32_t leading, trailing;
} Margins;

typedef struct {
    uint32_t first, last; /* the origins of its first and its last byte; later, those characters' numbers */
    Margins margins;
} Place;

/* One for each id. A zeroed struct is empty, and its owner frees `data`. */
typedef struct {
    Place *data;
    size_t size, capacity;
} Places;

/* Leaving spaces out of offsets, as the ByteLevel and RoBERTa post-processors can. */
typedef struct {
    const Margins *margins; /* by id; NULL trims nothing */
    bool spares_prefix_space;
} Trimming;

/* For words that have just been flushed, whose ids are those that have no place yet. */
bool place_words(Queue *queue, const Text *text, const Words *words, Trimming trimming, Places *places);
bool place_added(const Text *token, const uint8_t *classes, Trimming trimming, Places *places);
/* Turns the places from `first` on from bytes of the text into characters. */
void count_characters(Places *places, size_t first, const uint8_t *text);
/* Writes a start and an end for each of the places that are left of one text. */
void write_offsets(const Place *places, size_t count, Trimming trimming, uint32_t *offsets);

#endif
