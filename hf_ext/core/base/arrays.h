/* Growable arrays. A zeroed struct is an empty array, and its owner frees `data`.
 * Throughout the core, a function that returns false has run out of memory, or was stopped. */
#ifndef HF_EXT_ARRAYS_H
#define HF_EXT_ARRAYS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint8_t *data;
    size_t size, capacity;
} Bytes;
typedef struct {
    uint32_t *data;
    size_t size, capacity;
} Ints;
typedef struct {
    uint64_t *data;
    size_t size, capacity;
} Longs;

/* The block with room for `needed` items, or NULL, in which case `data` is untouched. */
static inline void *grown(void *data, size_t *capacity, size_t needed, size_t item_size) {
    if (data && needed <= *capacity) return data;
    if (needed > SIZE_MAX / item_size / 4) return NULL;
    size_t larger = needed + needed / 2 + 16;
    void *moved = realloc(data, larger * item_size);
    if (moved) *capacity = larger;
    return moved;
}

static inline bool bytes_reserve(Bytes *array, size_t more) {
    uint8_t *data = grown(array->data, &array->capacity, array->size + more, sizeof *data);
    if (data) array->data = data;
    return data != NULL;
}

static inline bool ints_reserve(Ints *array, size_t more) {
    uint32_t *data = grown(array->data, &array->capacity, array->size + more, sizeof *data);
    if (data) array->data = data;
    return data != NULL;
}

static inline bool longs_reserve(Longs *array, size_t more) {
    uint64_t *data = grown(array->data, &array->capacity, array->size + more, sizeof *data);
    if (data) array->data = data;
    return data != NULL;
}

static inline bool bytes_extend(Bytes *array, const uint8_t *items, size_t count) {
    if (!bytes_reserve(array, count)) return false;
    if (count) memcpy(array->data + array->size, items, count);
    array->size += count;
    return true;
}

static inline bool ints_extend(Ints *array, const uint32_t *items, size_t count) {
    if (!ints_reserve(array, count)) return false;
    if (count) memcpy(array->data + array->size, items, count * sizeof *items);
    array->size += count;
    return true;
}

static inline bool ints_push(Ints *array, uint32_t item) {
    if (!ints_reserve(array, 1)) return false;
    array->data[array->size++] = item;
    return true;
}

static inline bool longs_push(Longs *array, uint64_t item) {
    if (!longs_reserve(array, 1)) return false;
    array->data[array->size++] = item;
    return true;
}

#endif
