/* Linked into the instrumented core with --wrap: counts its live blocks, and fails an allocation on demand.
 */
#include <stdatomic.h>
#include <stddef.h>

atomic_long live_blocks, allocations_until_failure = -1;

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void __real_free(void *block);

/* Relaxed, so that counting orders no threads and hides no race. */
static long add(atomic_long *counter, long amount) {
    return atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

static int must_fail(void) { return add(&allocations_until_failure, -1) == 0; }

static void *counted(void *block) {
    add(&live_blocks, block != NULL);
    return block;
}

void *__wrap_malloc(size_t size) { return must_fail() ? NULL : counted(__real_malloc(size)); }

void *__wrap_calloc(size_t count, size_t size) {
    return must_fail() ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size) {
    if (must_fail()) return NULL;
    return block ? __real_realloc(block, size) : counted(__real_realloc(NULL, size));
}

void __wrap_free(void *block) {
    add(&live_blocks, -(block != NULL));
    __real_free(block);
}
