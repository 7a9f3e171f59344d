/* A vocabulary as a double-array trie, to find every token that starts a text: one read a byte. */
#ifndef HF_EXT_TRIE_H
#define HF_EXT_TRIE_H

#include "base/lexicon.h"

enum { NO_KEY = (1 << 23) - 1, VACANT = 1 << 8 };

/* The child for a byte lies at `base ^ byte`, if its label is that byte. No two nodes share a base. */
typedef struct {
    uint32_t base;
    uint32_t label : 9, key : 23; /* the number of the string that ends here, or NO_KEY */
} Node;

typedef struct {
    Node *nodes;
    Node root;
} Trie;

/* Of equal strings the last one counts. An empty one is never found. */
bool trie_init(Trie *trie, Strings strings);
void trie_free(Trie *trie);

/* Moves `*node` to its child, or returns false. */
static inline bool trie_step(const Trie *trie, Node *node, uint8_t byte) {
    *node = trie->nodes[node->base ^ byte];
    return node->label == byte;
}

#endif
