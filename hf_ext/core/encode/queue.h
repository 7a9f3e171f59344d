/* Words to ids, for any model. Words queue up, across texts. A flush looks them all up in the cache, asks
 * the model about the new ones, and writes the ids. Each of those runs over the whole queue, so that the
 * waits for memory overlap (queueing across texts gains 5-10% on short ones). */
#ifndef HF_EXT_QUEUE_H
#define HF_EXT_QUEUE_H

#include "encode/cache.h"
#include "models/model.h"
#include "text/pretokenize.h"

enum { MOST_PIECES = 512 };

/* A word, or the part of one between two seams. Or else, with no bytes, a ready id, or the end of a word or
 * text. */
typedef struct {
    Key key;
    const uint8_t *bytes; /* read only if the key is too short to hold them */
    size_t size;
    Slot *slot; /* first its home; then where its ids are, or NULL if it is not for the cache */
} Piece;

typedef struct {
    Ints ids;
    bool (*end_text)(void *owner); /* may take the ids away */
    void *owner;
    Watch *watch;
    bool dropped;                  /* set when a byte that has no token was left out */
    bool (*end_word)(void *owner); /* for those who call queue_word_end */
} Output;

typedef struct {
    const Model *model;
    Cache cache;
    Output *output;

    Piece pieces[MOST_PIECES];
    size_t piece_count;
    bool borrows; /* the bytes of a piece must stay in place until the next flush */
    Question questions[MOST_PIECES];
    Piece *asked[MOST_PIECES];
    size_t question_count;
    Answers answers;
} Queue;

/* For one thread at a time. The model must outlive it. */
Queue *queue_new(const Model *model);
void queue_free(Queue *queue);
/* `readable` bytes may be read from `text`. For a model over bytes, the words need not be UTF-8. */
bool queue_words(Queue *queue, const uint8_t *text, size_t readable, const Words *words);
bool queue_word(Queue *queue, const uint8_t *word, size_t size, size_t readable);
bool queue_id(Queue *queue, uint32_t id);
/* The output is told of each end once all the ids before it are written. */
bool queue_word_end(Queue *queue);
bool queue_text_end(Queue *queue);
bool queue_flush(Queue *queue);
/* Asks the model for the spans of one word's tokens, while nothing is queued. */
bool queue_measure(Queue *queue, const uint8_t *word, size_t size, Ints *spans);
/* Ends a spell of work, and makes the queue fit for use again if that failed. */
void queue_rest(Queue *queue, bool failed);

#endif
