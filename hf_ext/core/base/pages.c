#define _DEFAULT_SOURCE
#include "base/pages.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20, SMALLEST_HUGE_TABLE = HUGE_PAGE / 4 };

/* With 4 kB pages nearly every lookup also misses the TLB. Huge ones encode gpt2's text 4-13% faster. */
void *table_new(size_t size) {
    size_t unit = size < SMALLEST_HUGE_TABLE ? CACHE_LINE : HUGE_PAGE;
    size = (size + unit - 1) / unit * unit;
    char *block = malloc(sizeof block + unit + size);
    if (!block) return NULL;
    char *start = block + sizeof block;
    char *table = start + (unit - (uintptr_t)start % unit) % unit;
    ((char **)table)[-1] = block;
#ifdef MADV_HUGEPAGE
    /* Reused memory has small pages already. Once dropped, they come back as huge pages of zeros. */
    if (unit == HUGE_PAGE && !madvise(table, size, MADV_HUGEPAGE) && !madvise(table, size, MADV_DONTNEED))
        return table;
#endif
    return memset(table, 0, size);
}

void table_free(void *table) {
    if (table) free(((char **)table)[-1]);
}
