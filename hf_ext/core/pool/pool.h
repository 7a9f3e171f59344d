/* A text's vector in a static embedding model: the mean of its tokens' rows. twin.py says it in Python. */
#ifndef HF_EXT_POOL_H
#define HF_EXT_POOL_H

#include "encode/rows.h"
#include "pool/sum.h"

/* The arrays come from a user's file: every index into them is checked, and none need be aligned. */
typedef struct {
    const uint8_t *rows;
    size_t row_count, width;
    Precision precision;
    const uint8_t *mapping; /* a uint32 row for each id, or NULL where an id is its own row */
    const uint8_t *weights; /* a float for each id, or NULL */
    size_t id_count;
    int64_t skipped; /* an id that is left out of the mean, or -1 */
    bool normalize, portable;
} Table;

enum { MOST_TERMS = 256, TERM_SLOTS = 2048 };

/* One thread's working memory. Zero it, then set `table` and `watch`. */
typedef struct {
    const Table *table;
    Watch *watch;
    bool out_of_range; /* the failure was an id that has no row */

    uint32_t ids[MOST_TERMS + 1], counts[MOST_TERMS + 1];
    uint8_t places[TERM_SLOTS]; /* by an id's low bits: where in `ids` it was last put */
} Pooler;

bool pool_ids(Pooler *pooler, const uint32_t *ids, size_t count, float *vector);
/* Tokenizes a few texts at a time, and pools their ids while those are in the processor's cache.
 * The texts that the core cannot tokenize are listed in `refused`, and their vectors mean nothing. */
bool pool_texts(Pooler *pooler, Queue *queue, const Pretokenizer *pretokenizer, const RowOptions *options,
                const Utf8 *texts, size_t count, float *vectors, Ints *refused);

#endif
