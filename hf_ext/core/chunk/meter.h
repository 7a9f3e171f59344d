/* Measuring a text in tokens, with no special tokens around it and no ids kept. */
#ifndef HF_EXT_METER_H
#define HF_EXT_METER_H

#include "encode/rows.h"

/* Zero it, set the last four fields, and call `meter_free` in the end. */
typedef struct {
    Reader reader; /* first, so that a Reader pointer is also the Meter's */
    Output output;
    Ints *starts, spans;
    size_t count;
    Queue *queue;
    const Pretokenizer *pretokenizer;
    bool split_special_tokens;
    Watch *watch;
} Meter;

/* Sets `count`. Unless NULL, `starts` gets the byte at which each token starts, after what it holds.
 * Neither means anything if `reader.refused` is set. `output.dropped` says that a byte had no token. */
bool meter_read(Meter *meter, Utf8 text, Ints *starts);
void meter_free(Meter *meter, bool failed);

#endif
