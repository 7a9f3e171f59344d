/* Measuring a text in tokens, with no special tokens around it and no ids kept. */
#ifndef HF_EXT_METER_H
#define HF_EXT_METER_H

#include "encode/rows.h"

/* Zero it, set the last four fields, and call `meter_free` in the end. */
typedef struct {
    Reader reader; /* first, so that a Reader pointer is also the Meter's */
    Output output;
    Places places;
    size_t count;
    Queue *queue;
    const Pretokenizer *pretokenizer;
    bool split_special_tokens;
    Watch *watch;
} Meter;

/* Sets `count`. With `with_places`, `places` says where each token lies, in bytes.
 * Neither means anything if `reader.refused` is set. `output.dropped` says that a byte had no token. */
bool meter_read(Meter *meter, Utf8 text, bool with_places);
void meter_free(Meter *meter, bool failed);

#endif
