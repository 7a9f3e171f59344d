#include "pool/pool.h"

#include <math.h>

enum { BYTES_AT_ONCE = 1 << 15, PARTIAL_SUMS = 16 };
static const float SMALLEST_NORM = 1e-12f; /* as in torch's normalize, and in model2vec */

/* Tallies ids until they end or the tally is full, so that a repeated token's row is read only once. Two ids
 * with one slot may be listed again, which costs time alone. It has no branch that depends on the text. */
static size_t tally(Pooler *p, const uint32_t **next, const uint32_t *end) {
    size_t size = 0;
    const uint32_t *id = *next;
    for (; id < end && size < MOST_TERMS; id++) {
        uint32_t value = *id;
        p->ids[size] = value;
        p->counts[size] = 0;
        size_t place = p->places[value % TERM_SLOTS];
        size_t is_listed = (place < size) & (p->ids[place] == value);
        place = size ^ ((size ^ place) & -is_listed);
        p->counts[place]++;
        p->places[value % TERM_SLOTS] = (uint8_t)place;
        size += !is_listed;
    }
    *next = id;
    return size;
}

static bool find_term(const Table *table, uint32_t id, uint32_t count, Term *term) {
    uint32_t row = id;
    float weight = 1;
    if (id >= table->id_count) return false;
    if (table->mapping) memcpy(&row, table->mapping + id * sizeof row, sizeof row);
    if (table->weights) memcpy(&weight, table->weights + id * sizeof weight, sizeof weight);
    if (row >= table->row_count) return false;
    *term = (Term){table->rows + row * table->width * table->precision, weight * (float)count};
    return true;
}

/* Separate partial sums let the compiler use vector instructions. */
static float norm_of(const float *vector, size_t width) {
    float sums[PARTIAL_SUMS] = {0}, total = 0;
    size_t i = 0;
    for (; i + PARTIAL_SUMS <= width; i += PARTIAL_SUMS)
        for (size_t k = 0; k < PARTIAL_SUMS; k++) sums[k] += vector[i + k] * vector[i + k];
    for (; i < width; i++) total += vector[i] * vector[i];
    for (size_t k = 0; k < PARTIAL_SUMS; k++) total += sums[k];
    return sqrtf(total);
}

static void divide_sum(const Table *table, float *vector, size_t count) {
    float divisor = (float)count;
    if (table->normalize) {
        float norm = norm_of(vector, table->width), smallest = divisor * SMALLEST_NORM;
        divisor = norm < smallest ? smallest : norm;
    }
    for (size_t i = 0; i < table->width; i++) vector[i] /= divisor;
}

bool pool_ids(Pooler *p, const uint32_t *ids, size_t count, float *vector) {
    const Table *table = p->table;
    memset(vector, 0, table->width * sizeof *vector);
    for (const uint32_t *end = ids + count; ids < end;) {
        Term terms[MOST_TERMS];
        size_t size = tally(p, &ids, end), term_count = 0;
        for (size_t i = 0; i < size; i++) {
            if (p->ids[i] == table->skipped) count -= p->counts[i];
            else if (!find_term(table, p->ids[i], p->counts[i], &terms[term_count++])) {
                p->out_of_range = true;
                return false;
            }
        }
        add_terms(vector, table->width, table->precision, terms, term_count, table->portable);
        if (!watch_work(p->watch, size * (table->width / 64 + 1))) return false;
    }
    if (count) divide_sum(table, vector, count);
    return true;
}

bool pool_texts(Pooler *p, Queue *queue, const Pretokenizer *pretokenizer, const RowOptions *options,
                const Utf8 *texts, size_t count, float *vectors, Ints *refused) {
    bool ok = true;
    for (size_t first = 0, end = 0; ok && first < count; first = end) {
        for (size_t size = 0; end < count && size < BYTES_AT_ONCE; end++) size += texts[end].size + 1;
        Rows rows = {0};
        ok = ints_reserve(&rows.ids, BYTES_AT_ONCE) &&
             encode_rows(queue, pretokenizer, options, texts + first, end - first, &rows, p->watch);
        const uint32_t *ids = rows.ids.data;
        for (size_t i = 0; ok && i < rows.count; ids += rows.shapes[i++].of_text[0])
            ok = pool_ids(p, ids, rows.shapes[i].of_text[0], vectors + (first + i) * p->table->width);
        for (size_t i = 0; ok && i < rows.refused.size; i++)
            ok = ints_push(refused, (uint32_t)first + rows.refused.data[i]);
        rows_free(&rows);
    }
    return ok;
}
