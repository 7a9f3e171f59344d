/* The merges that wait in a long piece, lowest rank and then leftmost first.
 *
 * Those of one rank mostly arrive from left to right. They are linked into a sorted run, and the heap
 * holds only the first of each run. That is 4 times as fast on a million spaces, and 2 to 3 times on
 * a million letters. */
#ifndef HF_EXT_AGENDA_H
#define HF_EXT_AGENDA_H

#include "base/arrays.h"

typedef struct {
    uint64_t key;  /* the rank, then the position */
    uint32_t next; /* in its run or among the spare links; 0 at the end */
} Link;

typedef struct {
    Link *links;
    size_t link_count, link_capacity;
    uint32_t spare;
    Ints heap;       /* of links; the agenda is empty when this is */
    uint32_t *tails; /* by rank, the link that came last; ranks may share a place */
    size_t tail_count;
} Agenda;

/* For a piece of this size, in a zeroed struct. */
bool agenda_init(Agenda *agenda, size_t size);
void agenda_free(Agenda *agenda);
bool agenda_push(Agenda *agenda, uint32_t rank, uint32_t at);
uint64_t agenda_pop(Agenda *agenda);

#endif
