/* BPE itself: join the neighbours of lowest rank, leftmost first, until no merge applies. */
#ifndef HF_EXT_MERGE_H
#define HF_EXT_MERGE_H

#include "model.h"

/* Appends the ids of at least one byte, all in the vocabulary. `out` has room for an id a byte. */
bool merge_bytes(const Model *model, const uint8_t *bytes, size_t size, Ints *out);

#endif
