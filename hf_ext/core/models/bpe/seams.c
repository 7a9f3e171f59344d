/* Where a word can be cut, and its pieces merged apart, with no change to its ids. */
#include "models/bpe/bpe.h"
#include "text/unicode.h"

/* A seam is where the two sides of a merge meet: up to three bytes of each. Its shape says how many. */
enum { SEAM_REACH = 3, ALWAYS_JOINS = 1 };

static uint32_t seam_hash(uint32_t before, uint32_t after, unsigned shape) {
    static const uint32_t KEEP_BEFORE[] = {0xFF0000, 0xFFFF00, 0xFFFFFF, 0};
    static const uint32_t KEEP_AFTER[] = {0x0000FF, 0x00FFFF, 0xFFFFFF, 0};
    uint64_t seam = (uint64_t)(before & KEEP_BEFORE[shape >> 2]) << 24 | (after & KEEP_AFTER[shape & 3]);
    return (uint32_t)(scatter(seam << 4 | shape) >> (64 - SEAM_BITS));
}

/* The three bytes before `at`, with zeros for those outside the word. */
static uint32_t bytes_before(const uint8_t *word, size_t at) {
    return (uint32_t)word[at - 1] << 16 | (at > 1 ? word[at - 2] << 8 : 0) | (at > 2 ? word[at - 3] : 0);
}

static uint32_t bytes_after(const uint8_t *rest, size_t size) {
    return (uint32_t)rest[0] | (size > 1 ? rest[1] << 8 : 0) | (size > 2 ? rest[2] << 16 : 0);
}

/* False only if no merge can ever join the bytes on the two sides of `at`, which may then be
 * merged apart. Seams are kept as one hashed bit each: a collision just costs a cut. */
static bool may_join(const Bpe *bpe, const uint8_t *word, size_t at, size_t size) {
    unsigned shapes = bpe->seam_shapes[word[at - 1] << 8 | word[at]];
    if (!shapes || shapes & ALWAYS_JOINS) return shapes != 0;
    uint32_t before = bytes_before(word, at), after = bytes_after(word + at, size - at);
    unsigned found = 0;
    for (; shapes; shapes &= shapes - 1) {
        uint32_t bit = seam_hash(before, after, lowest_bit(shapes));
        found |= bpe->seams[bit / 8] >> bit % 8;
    }
    return found & 1;
}

static unsigned reach(size_t size) { return (size < SEAM_REACH ? (unsigned)size : SEAM_REACH) - 1; }

void add_seam(Bpe *bpe, Strings tokens, Merge merge) {
    const uint8_t *left = string_at(tokens, merge.left), *right = string_at(tokens, merge.right);
    size_t left_size = string_size(tokens, merge.left), right_size = string_size(tokens, merge.right);
    if (!left_size || !right_size) return;
    uint16_t *shapes = &bpe->seam_shapes[left[left_size - 1] << 8 | right[0]];
    /* Nearly all ASCII seams can join. Hashing them would only fill the table. */
    if ((left[left_size - 1] | right[0]) < 0x80) {
        *shapes |= ALWAYS_JOINS;
        return;
    }
    unsigned shape = reach(left_size) << 2 | reach(right_size);
    uint32_t bit = seam_hash(bytes_before(left, left_size), bytes_after(right, right_size), shape);
    *shapes |= 1 << shape;
    bpe->seams[bit / 8] |= 1 << bit % 8;
}

/* No branch depends on a lookup, so that their waits for memory overlap. */
size_t next_seams(const Bpe *bpe, const uint8_t *word, size_t start, size_t size, size_t *seams) {
    size_t count = 0, at = start + 1;
    for (; at < size && (at < start + MOST_SEAMS || !count); at++) {
        if (is_continuation(word[at])) continue;
        seams[count] = at;
        count += !may_join(bpe, word, at, size);
    }
    if (at == size) seams[count++] = size;
    return count;
}
