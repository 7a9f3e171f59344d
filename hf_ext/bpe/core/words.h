/* Words to ids. Long words are cut into pieces; all pieces are looked up, and the new ones merged.
 * Each stage runs over the whole group of words, so that the waits for memory overlap. */
#ifndef HF_EXT_WORDS_H
#define HF_EXT_WORDS_H

#include "cache.h"
#include "merge.h"
#include "pretokenize.h"

enum { MOST_PIECES = 512 };

typedef struct {
    Key key;
    const uint8_t *bytes;
    size_t size;
    Slot *slot; /* first its home; then where its ids are, or NULL if it is not for the cache */
} Piece;

typedef struct {
    const Model *model;
    Cache cache;
    bool dropped; /* set when a byte that has no token was left out */

    Piece pieces[MOST_PIECES];
    size_t piece_count;
    Lane lanes[MOST_LANES];
    Slot *lane_slots[MOST_LANES];
    size_t lane_count;
} WordEncoder;

/* For one thread at a time. The model must outlive it. */
WordEncoder *encoder_new(const Model *model);
void encoder_free(WordEncoder *encoder);
/* Appends their ids. The words need not be UTF-8. */
bool encode_words(WordEncoder *encoder, const Words *words, Ints *out);

#endif
