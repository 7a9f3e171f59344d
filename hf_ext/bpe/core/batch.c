/* Python's own wrappers give threads and locks on every platform. No Python object is touched here. */
#include <Python.h>

#include "batch.h"

/* Roughly the time of one job. Sleeping at once made a 100 kB batch slower than one thread. */
enum { TRIES_BEFORE_SLEEP = 20000 };

static void wait_for(void *lock) {
    for (int i = 0; i < TRIES_BEFORE_SLEEP; i++)
        if (PyThread_acquire_lock(lock, NOWAIT_LOCK)) return;
    PyThread_acquire_lock(lock, WAIT_LOCK);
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

static void encode_job(const Batch *batch, Job *job, WordEncoder *encoder) {
    job->ok = ints_reserve(&job->rows.ids, batch->job_count > 1 ? JOB_CHARACTERS : 0) &&
              encode_texts(encoder, batch->pretokenizer, &batch->options, batch->texts + job->first,
                           job->end - job->first, &job->rows);
}

/* False once every job has been claimed. */
static bool do_next_job(const Worker *worker) {
    Batch *batch = worker->batch;
    wait_for(batch->claiming);
    Job *job = batch->claimed < batch->job_count ? &batch->jobs[batch->claimed++] : NULL;
    PyThread_release_lock(batch->claiming);
    if (!job) return false;
    wait_for(job->supplied);
    encode_job(batch, job, worker->encoder);
    PyThread_release_lock(job->encoded);
    return true;
}

static void work(void *worker) {
    while (do_next_job(worker)) {}
    PyThread_release_lock(((Worker *)worker)->stopped);
}

bool batch_start(Batch *batch, WordEncoder **encoders, size_t count) {
    batch->workers[batch->worker_count++] = (Worker){batch, encoders[0], NULL};
    if (count == 1) return true;
    if (!(batch->claiming = PyThread_allocate_lock())) return false;
    for (Job *job = batch->jobs; job < batch->jobs + batch->job_count; job++)
        if (!(job->supplied = new_held_lock()) || !(job->encoded = new_held_lock())) return false;

    while (batch->worker_count < count) {
        Worker *worker = &batch->workers[batch->worker_count];
        *worker = (Worker){batch, encoders[batch->worker_count], new_held_lock()};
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

void batch_finish(Batch *batch, size_t number) {
    Job *job = &batch->jobs[number];
    while (!batch_is_finished(batch, number)) {
        if (!job->encoded) encode_job(batch, job, batch->workers[0].encoder);
        else if (do_next_job(&batch->workers[0])) continue;
        else wait_for(job->encoded);
        job->finished = true;
    }
}

static void stop_workers(Batch *batch) {
    wait_for(batch->claiming);
    batch->claimed = batch->job_count;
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
