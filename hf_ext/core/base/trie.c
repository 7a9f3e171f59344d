#include "base/trie.h"

#include "base/pages.h"

enum { FAN = 256 }; /* a node's children lie in one aligned block of this many. Leaves point to the first */

typedef struct {
    const uint8_t *bytes;
    uint32_t size, number;
} Entry;

/* The entries that pass through a node, which has yet to get its children. */
typedef struct {
    uint32_t place, first, end, depth;
} Branch;

typedef struct {
    Entry *entries;
    Node *nodes;
    size_t node_capacity;
    Bytes is_base; /* by place; its size is the number of nodes */
    Branch *branches;
    size_t branch_count, branch_capacity;
    size_t cursors[2]; /* no room is sought before these: for several children, and for an only child */
} Builder;

static int compare_entries(const void *a, const void *b) {
    const Entry *left = a, *right = b;
    int order = memcmp(left->bytes, right->bytes, left->size < right->size ? left->size : right->size);
    if (order) return order;
    return left->size != right->size      ? (left->size < right->size ? -1 : 1)
           : left->number < right->number ? -1
                                          : 1;
}

static bool add_block(Builder *b) {
    size_t size = b->is_base.size;
    Node *nodes = size < INT32_MAX ? grown(b->nodes, &b->node_capacity, size + FAN, sizeof *nodes) : NULL;
    if (nodes) b->nodes = nodes;
    if (!nodes || !bytes_reserve(&b->is_base, FAN)) return false;
    for (size_t place = size; place < size + FAN; place++) {
        nodes[place] = (Node){0, VACANT, NO_KEY};
        b->is_base.data[b->is_base.size++] = false;
    }
    return true;
}

/* 0 if memory ran out. The cursors never go back, so all the searches together take linear time. */
static size_t find_base(Builder *b, const uint8_t *labels, size_t count) {
    for (size_t *cursor = &b->cursors[count == 1];; ++*cursor) {
        if (*cursor >= b->is_base.size && !add_block(b)) return 0;
        size_t base = *cursor ^ labels[0], fitted = 0;
        while (fitted < count && b->nodes[base ^ labels[fitted]].label == VACANT) fitted++;
        if (fitted == count && !b->is_base.data[base]) return base;
    }
}

static bool push_branch(Builder *b, Branch branch) {
    Branch *branches = grown(b->branches, &b->branch_capacity, b->branch_count + 1, sizeof branch);
    if (!branches) return false;
    b->branches = branches;
    branches[b->branch_count++] = branch;
    return true;
}

static bool grow_branch(Builder *b, Branch branch) {
    uint8_t labels[FAN];
    uint32_t firsts[FAN + 1], count = 0;
    for (uint32_t i = branch.first; i < branch.end; i++) {
        const Entry *entry = &b->entries[i];
        if (entry->size == branch.depth) {
            b->nodes[branch.place].key = entry->number;
        } else if (!count || entry->bytes[branch.depth] != labels[count - 1]) {
            labels[count] = entry->bytes[branch.depth];
            firsts[count++] = i;
        }
    }
    if (!count) return true;
    firsts[count] = branch.end;
    uint32_t base = (uint32_t)find_base(b, labels, count);
    if (!base) return false;
    b->is_base.data[base] = true;
    b->nodes[branch.place].base = base;
    while (count--) {
        b->nodes[base ^ labels[count]].label = labels[count];
        if (!push_branch(b,
                         (Branch){base ^ labels[count], firsts[count], firsts[count + 1], branch.depth + 1}))
            return false;
    }
    return true;
}

bool trie_init(Trie *trie, Strings strings) {
    Builder b = {.entries = calloc(strings.count + 1, sizeof(Entry)), .cursors = {FAN, FAN}};
    bool ok = b.entries && add_block(&b) && push_branch(&b, (Branch){0, 0, (uint32_t)strings.count, 0});
    for (uint32_t i = 0; ok && i < strings.count; i++)
        b.entries[i] = (Entry){string_at(strings, i), (uint32_t)string_size(strings, i), i};
    if (ok) qsort(b.entries, strings.count, sizeof(Entry), compare_entries);
    while (ok && b.branch_count) ok = grow_branch(&b, b.branches[--b.branch_count]);
    if ((ok = ok && (trie->nodes = table_new(b.is_base.size * sizeof(Node))))) {
        memcpy(trie->nodes, b.nodes, b.is_base.size * sizeof(Node));
        trie->root = b.nodes[0];
    }
    free(b.entries);
    free(b.nodes);
    free(b.is_base.data);
    free(b.branches);
    return ok;
}

void trie_free(Trie *trie) { table_free(trie->nodes); }
