/* The few machine instructions that C11 has no name for. */
#ifndef HF_EXT_BITS_H
#define HF_EXT_BITS_H

#include <stdint.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "hf-ext's core needs a little-endian processor"
#endif

#ifdef _MSC_VER
#include <intrin.h>
static inline unsigned lowest_bit(uint64_t bits) {
    unsigned long index;
    _BitScanForward64(&index, bits);
    return index;
}
static inline void prefetch(const void *address) { (void)address; }
#else
static inline unsigned lowest_bit(uint64_t bits) { return (unsigned)__builtin_ctzll(bits); }
static inline void prefetch(const void *address) { __builtin_prefetch(address); }
#endif

static inline uint64_t load64(const uint8_t *bytes) {
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* Multiplying by 2^64 / the golden ratio spreads every bit of a key into the product's top bits. */
static inline uint64_t scatter(uint64_t key) { return key * UINT64_C(0x9E3779B97F4A7C15); }

#endif
