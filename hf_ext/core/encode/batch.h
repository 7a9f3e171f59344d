/* Encoding many texts on several threads.
 *
 * The texts are cut into jobs. The owner supplies each job's UTF-8, then takes the rows job by job,
 * and encodes too whenever it would have to wait. The other threads never need the GIL, so they
 * seldom sleep: waking one takes 0.2 ms, as long as several jobs. They last for one batch, so a fork
 * inherits none. */
#ifndef HF_EXT_BATCH_H
#define HF_EXT_BATCH_H

#include "encode/rows.h"

enum { MOST_THREADS = 6, JOB_CHARACTERS = 1 << 13 };

typedef struct {
    size_t first, end;        /* its rows */
    void *supplied, *encoded; /* locks, held until that is so */
    Rows rows;
    bool ok;
    bool finished; /* the owner has seen that it is encoded */
} Job;

typedef struct Batch Batch;
typedef struct {
    Watch watch; /* first, so that a Watch pointer is also the Worker's */
    Batch *batch;
    Queue *queue;
    void *stopped;
} Worker;

struct Batch {
    const Pretokenizer *pretokenizer;
    RowOptions options;
    Utf8 *texts;
    Job *jobs;
    size_t job_count;

    Worker workers[MOST_THREADS]; /* the first is the owner */
    size_t worker_count;
    void *claiming;
    size_t claimed, supplied;
    bool stopping;
};

/* Once the fields above `workers` are set. There is a thread for each queue but the first. */
bool batch_start(Batch *batch, Queue **queues, size_t count);
/* The next job's texts are in place. */
void batch_supply(Batch *batch);
bool batch_is_finished(Batch *batch, size_t job);
/* Returns once the job is encoded, or false if any work fails. All jobs must have been supplied. */
bool batch_finish(Batch *batch, size_t job, Watch *watch);
/* Stops the threads, also halfway, and frees the texts' array, the jobs and their rows. */
void batch_free(Batch *batch);

#endif
