/* Measuring a text in tokens, with no special tokens around it and no ids kept. */
#ifndef HF_EXT_METER_H
#define HF_EXT_METER_H

#include "encode/rows.h"

/* The tokens of a long word, by its address. Counting a part of a text that has been placed then skips the
 * model and its cache, which are most of the work on Chinese. */
typedef struct {
    const uint8_t *bytes;
    uint32_t size, count;
} LongWord;

/* Zero it, set the last four fields, and call `meter_free` in the end. */
typedef struct {
    Reader reader; /* first, so that a Reader pointer is also the Meter's */
    Output output;
    Ints *starts, spans;
    LongWord *long_words;
    size_t count;
    Queue *queue;
    const Pretokenizer *pretokenizer;
    bool split_special_tokens;
    Watch *watch;
} Meter;

/* Sets `count`. Unless NULL, `starts` gets the byte at which each token starts, after what it holds.
 * Such a text must then stay in place, unchanged, until `meter_free`.
 * Neither means anything if `reader.refused` is set. `output.dropped` says that a byte had no token. */
bool meter_read(Meter *meter, Utf8 text, Ints *starts);
void meter_free(Meter *meter, bool failed);

#endif
