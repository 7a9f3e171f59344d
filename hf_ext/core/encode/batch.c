/* Python's own wrappers give threads and locks on every platform. No Python object is touched here. */
#include <Python.h>

#include "encode/batch.h"

enum { MICROSECONDS_BETWEEN_CHECKS = 50000, TRIES_BEFORE_SLEEP = 20000 };

/* Most waits are shorter than waking up would be. Up to 6% faster on batches of 256 texts. */
static bool wait_awake(void *lock) {
    for (int tries = 0; tries < TRIES_BEFORE_SLEEP; tries++)
        if (PyThread_acquire_lock(lock, NOWAIT_LOCK)) return true;
    return false;
}

static void wait_for(void *lock) {
    if (!wait_awake(lock)) PyThread_acquire_lock(lock, WAIT_LOCK);
}

static bool wait_watching(void *lock, Watch *watch) {
    if (wait_awake(lock)) return true;
    while (PyThread_acquire_lock_timed(lock, MICROSECONDS_BETWEEN_CHECKS, 0) != PY_LOCK_ACQUIRED)
        if (!watch->may_go_on(watch)) return false;
    return true;
}

static void *new_held_lock(void) {
    void *lock = PyThread_allocate_lock();
    if (lock) PyThread_acquire_lock(lock, WAIT_LOCK);
    return lock;
}

static void free_lock(void *lock) {
    if (!lock) return;
    PyThread_acquire_lock(lock, NOWAIT_LOCK); /* whatever its state, so that it can be released */
    PyThread_release_lock(lock);
    PyThread_free_lock(lock);
}

static bool encode_job(const Batch *batch, Job *job, Queue *queue, Watch *watch) {
    if (job->supplied) wait_for(job->supplied);
    bool ok = job->ok = ints_reserve(&job->rows.ids, JOB_CHARACTERS) &&
                        encode_rows(queue, batch->pretokenizer, &batch->options,
                                    batch->texts + job->first * batch->options.text_count,
                                    job->end - job->first, &job->rows, watch);
    if (job->encoded) PyThread_release_lock(job->encoded);
    return ok;
}

/* NULL once every job has been claimed. */
static Job *claim_job(Batch *batch) {
    wait_for(batch->claiming);
    Job *job = !batch->stopping && batch->claimed < batch->job_count ? &batch->jobs[batch->claimed++] : NULL;
    PyThread_release_lock(batch->claiming);
    return job;
}

static bool is_still_wanted(Watch *watch) {
    Batch *batch = ((Worker *)watch)->batch;
    wait_for(batch->claiming);
    bool wanted = !batch->stopping;
    PyThread_release_lock(batch->claiming);
    return wanted;
}

static void work(void *argument) {
    Worker *worker = argument;
    for (Job *job; (job = claim_job(worker->batch));)
        encode_job(worker->batch, job, worker->queue, &worker->watch);
    PyThread_release_lock(worker->stopped);
}

bool batch_start(Batch *batch, Queue **queues, size_t count) {
    batch->workers[batch->worker_count++] = (Worker){.queue = queues[0]};
    if (count == 1) return true;
    if (!(batch->claiming = PyThread_allocate_lock())) return false;
    for (Job *job = batch->jobs; job < batch->jobs + batch->job_count; job++)
        if (!(job->supplied = new_held_lock()) || !(job->encoded = new_held_lock())) return false;

    while (batch->worker_count < count) {
        Worker *worker = &batch->workers[batch->worker_count];
        *worker = (Worker){{is_still_wanted, 0}, batch, queues[batch->worker_count], new_held_lock()};
        if (!worker->stopped) return false;
        if (PyThread_start_new_thread(work, worker) == (unsigned long)-1) {
            free_lock(worker->stopped);
            break; /* the threads that there are do the work */
        }
        batch->worker_count++;
    }
    return true;
}

void batch_supply(Batch *batch) {
    Job *job = &batch->jobs[batch->supplied++];
    if (job->supplied) PyThread_release_lock(job->supplied);
}

bool batch_is_finished(Batch *batch, size_t number) {
    Job *job = &batch->jobs[number];
    if (!job->finished && job->encoded) job->finished = PyThread_acquire_lock(job->encoded, NOWAIT_LOCK);
    return job->finished;
}

bool batch_finish(Batch *batch, size_t number, Watch *watch) {
    Job *job = &batch->jobs[number];
    Queue *queue = batch->workers[0].queue;
    if (!job->encoded) return job->finished = encode_job(batch, job, queue, watch);
    while (!batch_is_finished(batch, number)) {
        Job *next = claim_job(batch);
        if (!next) return job->finished = wait_watching(job->encoded, watch);
        if (!encode_job(batch, next, queue, watch)) return false;
    }
    return true;
}

static void stop_workers(Batch *batch) {
    wait_for(batch->claiming);
    batch->stopping = true;
    PyThread_release_lock(batch->claiming);
    while (batch->supplied < batch->job_count) {
        Job *job = &batch->jobs[batch->supplied];
        job->end = job->first; /* a thread may be waiting for it: let it find no texts */
        batch_supply(batch);
    }
    for (size_t i = 1; i < batch->worker_count; i++) {
        wait_for(batch->workers[i].stopped);
        free_lock(batch->workers[i].stopped);
    }
}

void batch_free(Batch *batch) {
    if (batch->worker_count > 1) stop_workers(batch);
    for (size_t i = 0; i < batch->job_count; i++) {
        free_lock(batch->jobs[i].supplied);
        free_lock(batch->jobs[i].encoded);
        rows_free(&batch->jobs[i].rows);
    }
    free_lock(batch->claiming);
    free(batch->jobs);
    free(batch->texts);
}
