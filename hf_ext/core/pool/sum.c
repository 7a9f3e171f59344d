#include "pool/sum.h"

#include <string.h>

static inline float from_half(uint16_t half) {
    /* With its exponent and fraction in a float's places, a finite half is too small by 2^112. */
    uint32_t bits = (uint32_t)(half & 0x8000) << 16 | (uint32_t)(half & 0x7fff) << 13;
    if ((half & 0x7c00) == 0x7c00) bits |= 0x7f800000;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value * 0x1p112f;
}

/* Loops that compilers turn into SSE2 or NEON. */
static void add_term(float *restrict sum, size_t first, size_t width, Precision precision, Term term) {
    const uint8_t *restrict row = term.row;
    if (precision == INT8)
        for (size_t i = first; i < width; i++) sum[i] += term.factor * (int8_t)row[i];
    if (precision == FLOAT16)
        for (size_t i = first; i < width; i++) {
            uint16_t half;
            memcpy(&half, row + i * FLOAT16, sizeof half);
            sum[i] += term.factor * from_half(half);
        }
    if (precision == FLOAT32)
        for (size_t i = first; i < width; i++) {
            float value;
            memcpy(&value, row + i * FLOAT32, sizeof value);
            sum[i] += term.factor * value;
        }
}

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#define WITH_AVX2 __attribute__((target("avx2,fma,f16c")))
#define INLINED inline __attribute__((always_inline))

enum { LANES = 8, ROWS_AT_ONCE = 8, CACHE_LINE = 64 };

WITH_AVX2 static INLINED __m256 load(const uint8_t *row, size_t column, Precision precision) {
    const void *at = row + column * precision;
    if (precision == FLOAT32) return _mm256_loadu_ps(at);
    if (precision == FLOAT16) return _mm256_cvtph_ps(_mm_loadu_si128(at));
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadu_si64(at)));
}

/* `count` is a constant wherever this is inlined, so the factors stay in registers. Meanwhile the rows of
 * `next` are fetched: waiting for memory takes most of the time. */
WITH_AVX2 static INLINED void add_group(float *restrict sum, size_t width, Precision precision,
                                        const Term *restrict terms, const Term *restrict next, size_t count) {
    for (size_t column = 0; column < width; column += LANES) {
        __m256 total = _mm256_loadu_ps(sum + column);
        for (size_t i = 0; i < count; i++)
            total = _mm256_fmadd_ps(_mm256_set1_ps(terms[i].factor), load(terms[i].row, column, precision),
                                    total);
        _mm256_storeu_ps(sum + column, total);
        for (size_t i = 0; column * precision % CACHE_LINE == 0 && i < count; i++)
            __builtin_prefetch(next[i].row + column * precision);
    }
}

WITH_AVX2 static INLINED void add_groups(float *sum, size_t width, Precision precision, const Term *terms,
                                         size_t count) {
    size_t i = 0;
    for (; i + ROWS_AT_ONCE <= count; i += ROWS_AT_ONCE) {
        size_t next = i + 2 * ROWS_AT_ONCE <= count ? i + ROWS_AT_ONCE : count - ROWS_AT_ONCE;
        add_group(sum, width, precision, terms + i, terms + next, ROWS_AT_ONCE);
    }
    for (; i < count; i++) add_group(sum, width, precision, terms + i, terms + i, 1);
}

/* Returns the number of columns that it has done. */
WITH_AVX2 static size_t add_avx2(float *sum, size_t width, Precision precision, const Term *terms,
                                 size_t count) {
    width -= width % LANES;
    if (precision == INT8) add_groups(sum, width, INT8, terms, count);
    if (precision == FLOAT16) add_groups(sum, width, FLOAT16, terms, count);
    if (precision == FLOAT32) add_groups(sum, width, FLOAT32, terms, count);
    return width;
}
#endif

void add_terms(float *sum, size_t width, Precision precision, const Term *terms, size_t count,
               bool portable) {
    size_t done = 0;
#ifdef WITH_AVX2
    /* Every processor with these two has F16C, which older compilers cannot ask about. */
    if (!portable && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        done = add_avx2(sum, width, precision, terms, count);
#endif
    for (size_t i = 0; done < width && i < count; i++) add_term(sum, done, width, precision, terms[i]);
}
