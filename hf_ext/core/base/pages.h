/* Zeroed memory for large tables that are read at random. */
#ifndef HF_EXT_PAGES_H
#define HF_EXT_PAGES_H

#include <stddef.h>

/* Aligned to a cache line. NULL if memory ran out. */
void *table_new(size_t size);
void table_free(void *table);

#endif
