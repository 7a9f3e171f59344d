#include "text/steps/rewrite.h"

enum { WORK_OF_A_CHANGE = 8 };

bool rewrite_cut(Rewrite *r, size_t start, size_t end) {
    size_t from = r->done, size = start - from;
    r->changed = true;
    r->done = end;
    if (r->with_origins) {
        Ints *origins = &r->draft->origins;
        if (!ints_reserve(origins, size)) return false;
        for (size_t at = from; at < start; at++) origins->data[origins->size++] = origin_of(&r->source, at);
    }
    return bytes_extend(&r->draft->bytes, r->source.bytes + from, size) &&
           watch_work(r->watch, size + WORK_OF_A_CHANGE);
}

bool rewrite_align(Rewrite *r, size_t at) {
    if (!r->with_origins) return true;
    Ints *origins = &r->draft->origins;
    if (!ints_reserve(origins, r->draft->bytes.size - origins->size)) return false;
    while (origins->size < r->draft->bytes.size) origins->data[origins->size++] = origin_of(&r->source, at);
    return true;
}

bool rewrite_put(Rewrite *r, const uint8_t *bytes, size_t size, size_t at) {
    return bytes_extend(&r->draft->bytes, bytes, size) && rewrite_align(r, at);
}
