/* Lets long work be stopped, as by Ctrl-C. Stopped work fails just as if memory had run out. */
#ifndef HF_EXT_WATCH_H
#define HF_EXT_WATCH_H

#include <stdbool.h>
#include <stddef.h>

/* Work is counted in bytes of ordinary text; this much takes a tenth of a second or so. */
enum { WORK_BETWEEN_CHECKS = 1 << 23 };

typedef struct Watch Watch;
struct Watch {
    bool (*may_go_on)(Watch *watch);
    size_t work;
};

static inline bool watch_work(Watch *watch, size_t work) {
    if ((watch->work += work) < WORK_BETWEEN_CHECKS) return true;
    watch->work = 0;
    return watch->may_go_on(watch);
}

#endif
