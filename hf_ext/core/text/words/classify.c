#include "text/words/classify.h"

#if defined(__x86_64__) || defined(_M_X64)
#include <immintrin.h>

/* Comparisons are signed: bytes from 0x80 are negative, and so outside every ASCII range. */
enum { ABOVE_CONTINUATIONS = -0x40 };

static uint64_t sse2_bits(__m128i lanes) { return (uint32_t)_mm_movemask_epi8(lanes); }

static uint64_t sse2_equal(__m128i bytes, char byte) {
    return sse2_bits(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte)));
}

static uint64_t sse2_between(__m128i bytes, char low, char high) {
    return sse2_bits(_mm_and_si128(_mm_cmpgt_epi8(bytes, _mm_set1_epi8(low - 1)),
                                   _mm_cmpgt_epi8(_mm_set1_epi8(high + 1), bytes)));
}

static void classify_sse2(const uint8_t *window, Masks *masks) {
    Masks m = {0};
    for (unsigned at = 0; at < WINDOW; at += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(window + at));
        m.letter |= sse2_between(_mm_or_si128(bytes, _mm_set1_epi8('a' - 'A')), 'a', 'z') << at;
        m.number |= sse2_between(bytes, '0', '9') << at;
        m.space |= sse2_between(bytes, '\t', '\r') << at;
        m.blank |= sse2_equal(bytes, ' ') << at;
        m.newline |= (sse2_equal(bytes, '\n') | sse2_equal(bytes, '\r')) << at;
        m.apostrophe |= sse2_equal(bytes, '\'') << at;
        m.non_ascii |= sse2_bits(bytes) << at;
        m.continuation |= sse2_bits(_mm_cmpgt_epi8(_mm_set1_epi8(ABOVE_CONTINUATIONS), bytes)) << at;
    }
    m.space |= m.blank;
    *masks = m;
}

#if defined(__GNUC__) && !defined(_MSC_VER)
#define WITH_AVX2 __attribute__((target("avx2")))

WITH_AVX2 static uint64_t avx2_bits(__m256i lanes) { return (uint32_t)_mm256_movemask_epi8(lanes); }

WITH_AVX2 static uint64_t avx2_equal(__m256i bytes, char byte) {
    return avx2_bits(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(byte)));
}

WITH_AVX2 static uint64_t avx2_between(__m256i bytes, char low, char high) {
    return avx2_bits(_mm256_and_si256(_mm256_cmpgt_epi8(bytes, _mm256_set1_epi8(low - 1)),
                                      _mm256_cmpgt_epi8(_mm256_set1_epi8(high + 1), bytes)));
}

WITH_AVX2 static void classify_avx2(const uint8_t *window, Masks *masks) {
    Masks m = {0};
    for (unsigned at = 0; at < WINDOW; at += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(window + at));
        __m256i folded = _mm256_or_si256(bytes, _mm256_set1_epi8('a' - 'A'));
        m.letter |= avx2_between(folded, 'a', 'z') << at;
        m.number |= avx2_between(bytes, '0', '9') << at;
        m.space |= avx2_between(bytes, '\t', '\r') << at;
        m.blank |= avx2_equal(bytes, ' ') << at;
        m.newline |= (avx2_equal(bytes, '\n') | avx2_equal(bytes, '\r')) << at;
        m.apostrophe |= avx2_equal(bytes, '\'') << at;
        m.non_ascii |= avx2_bits(bytes) << at;
        m.continuation |= avx2_bits(_mm256_cmpgt_epi8(_mm256_set1_epi8(ABOVE_CONTINUATIONS), bytes)) << at;
    }
    m.space |= m.blank;
    *masks = m;
}
#endif

size_t find_instruction_sets(InstructionSet *found) {
    size_t count = 0;
#ifdef WITH_AVX2
    if (__builtin_cpu_supports("avx2")) found[count++] = (InstructionSet){"avx2", classify_avx2};
#endif
    found[count++] = (InstructionSet){"sse2", classify_sse2};
    return count;
}

#elif defined(__aarch64__) || defined(_M_ARM64)
#include <arm_neon.h>

/* NEON cannot gather one bit a lane, so each lane keeps its own bit and neighbours are added up. */
static uint64_t neon_between(uint8x16x4_t bytes, uint8_t fold, uint8_t low, uint8_t high) {
    const uint8x16_t own_bit = vreinterpretq_u8_u64(vdupq_n_u64(UINT64_C(0x8040201008040201)));
    uint8x16_t bits[4];
    for (int i = 0; i < 4; i++) {
        uint8x16_t above_low = vsubq_u8(vorrq_u8(bytes.val[i], vdupq_n_u8(fold)), vdupq_n_u8(low));
        bits[i] = vandq_u8(vcleq_u8(above_low, vdupq_n_u8(high - low)), own_bit);
    }
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(bits[0], bits[1]), vpaddq_u8(bits[2], bits[3]));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}

static uint64_t neon_equal(uint8x16x4_t bytes, uint8_t byte) { return neon_between(bytes, 0, byte, byte); }

static void classify_neon(const uint8_t *window, Masks *masks) {
    uint8x16x4_t bytes;
    for (int i = 0; i < 4; i++) bytes.val[i] = vld1q_u8(window + 16 * i);
    masks->letter = neon_between(bytes, 'a' - 'A', 'a', 'z');
    masks->number = neon_between(bytes, 0, '0', '9');
    masks->blank = neon_equal(bytes, ' ');
    masks->space = neon_between(bytes, 0, '\t', '\r') | masks->blank;
    masks->newline = neon_equal(bytes, '\n') | neon_equal(bytes, '\r');
    masks->apostrophe = neon_equal(bytes, '\'');
    masks->non_ascii = neon_between(bytes, 0, 0x80, 0xFF);
    masks->continuation = neon_between(bytes, 0, 0x80, 0xBF);
}

size_t find_instruction_sets(InstructionSet *found) {
    found[0] = (InstructionSet){"neon", classify_neon};
    return 1;
}

#else

size_t find_instruction_sets(InstructionSet *found) {
    (void)found;
    return 0;
}

#endif
