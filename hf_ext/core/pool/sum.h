/* Weighted sums of embedding rows. The rows come from a mapped file, so they need not be aligned. */
#ifndef HF_EXT_SUM_H
#define HF_EXT_SUM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The value of each is its size in bytes. */
typedef enum { INT8 = 1, FLOAT16 = 2, FLOAT32 = 4 } Precision;

typedef struct {
    const uint8_t *row;
    float factor;
} Term;

/* sum += factor * row, for each term. `portable` turns off the instructions that not every processor has. */
void add_terms(float *sum, size_t width, Precision precision, const Term *terms, size_t count, bool portable);

#endif
