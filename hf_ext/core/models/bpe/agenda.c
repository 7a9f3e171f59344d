#include "models/bpe/agenda.h"

#define UNUSED UINT64_MAX /* as a key: nothing can follow this link */

enum { MOST_TAILS = 1 << 16 };

static uint32_t new_link(Agenda *a, uint64_t key) {
    uint32_t link = a->spare;
    if (link) {
        a->spare = a->links[link].next;
    } else {
        Link *links = grown(a->links, &a->link_capacity, a->link_count + 1, sizeof *links);
        if (!links) return 0;
        a->links = links;
        link = (uint32_t)a->link_count++;
    }
    a->links[link] = (Link){key, 0};
    return link;
}

bool agenda_init(Agenda *a, size_t size) {
    a->tail_count = size < MOST_TAILS ? size : MOST_TAILS;
    a->tails = calloc(a->tail_count, sizeof *a->tails);
    a->links = grown(NULL, &a->link_capacity, size, sizeof *a->links);
    if (!a->tails || !a->links) return false;
    a->links[a->link_count++] = (Link){UNUSED, 0};
    return true;
}

void agenda_free(Agenda *a) {
    free(a->links);
    free(a->heap.data);
    free(a->tails);
}

static bool start_run(Agenda *a, uint32_t link) {
    if (!ints_push(&a->heap, link)) return false;
    uint32_t *heap = a->heap.data;
    size_t at = a->heap.size - 1;
    for (; at && a->links[heap[(at - 1) / 2]].key > a->links[link].key; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = link;
    return true;
}

bool agenda_push(Agenda *a, uint32_t rank, uint32_t at) {
    uint64_t key = (uint64_t)rank << 32 | at;
    uint32_t link = new_link(a, key), *place = &a->tails[rank % a->tail_count];
    if (!link) return false;
    Link *tail = &a->links[*place];
    *place = link;
    if (tail->next || tail->key >= key) return start_run(a, link);
    tail->next = link;
    return true;
}

uint64_t agenda_pop(Agenda *a) {
    Link *links = a->links;
    uint32_t *heap = a->heap.data, first = heap[0];
    uint32_t sinking = links[first].next ? links[first].next : heap[--a->heap.size];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < a->heap.size; at = child) {
        child += child + 1 < a->heap.size && links[heap[child + 1]].key < links[heap[child]].key;
        if (links[sinking].key <= links[heap[child]].key) break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;

    uint64_t key = links[first].key;
    links[first] = (Link){UNUSED, a->spare};
    a->spare = first;
    return key;
}
