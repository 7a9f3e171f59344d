/* Words to ids. Long words are cut into pieces; all pieces are looked up, and the new ones merged.
 *
 * Pieces queue up, across texts, and each stage runs over the whole queue, so that the waits for
 * memory overlap (queueing across texts gains 5-10% on short ones).
 * The bytes of a queued word must stay in place until the queue is flushed. */
#ifndef HF_EXT_WORDS_H
#define HF_EXT_WORDS_H

#include "encode/cache.h"
#include "models/bpe/merge.h"
#include "text/pretokenize.h"

enum { MOST_PIECES = 512 };

typedef struct {
    Key key;
    const uint8_t *bytes; /* NULL for a ready id, which is then `key.low`, or for the end of a row */
    size_t size;
    Slot *slot; /* first its home; then where its ids are, or NULL if it is not for the cache */
} Piece;

typedef struct {
    Ints *ids;
    bool (*end_row)(void *owner); /* may add and remove ids */
    void *owner;
    Watch *watch;
    bool dropped; /* set when a byte that has no token was left out */
} Output;

typedef struct {
    const Model *model;
    Cache cache;
    Output *output;

    Piece pieces[MOST_PIECES];
    size_t piece_count;
    Lane lanes[MOST_LANES];
    Slot *lane_slots[MOST_LANES];
    size_t lane_count;
} WordEncoder;

/* For one thread at a time. The model must outlive it. */
WordEncoder *encoder_new(const Model *model);
void encoder_free(WordEncoder *encoder);
/* The words need not be UTF-8. */
bool queue_words(WordEncoder *encoder, const Words *words);
bool queue_id(WordEncoder *encoder, uint32_t id);
bool queue_row_end(WordEncoder *encoder);
bool flush_queue(WordEncoder *encoder);
/* Makes the encoder fit for use again after a failure. */
void encoder_recover(WordEncoder *encoder);

#endif
