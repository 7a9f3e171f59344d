/* The functions that turn texts into lists and arrays of ids. */
#include "python/lists.h"

enum { FEWEST_CHARACTERS_WITHOUT_GIL = 2048 }; /* handing the GIL over costs more than encoding less */
/* Jobs done for each release of the GIL. Taking it back from a busy thread costs 5 ms, in which
 * other workers, if there are any, go on. */
enum { JOBS_WITH_HELP = 4, JOBS_ALONE = 256 };

static PyObject *new_model(PyObject *module, PyObject *args) {
    Strings tokens;
    Array byte_ids, merges, whole;
    if (!PyArg_ParseTuple(args, "O&O&O&O&", to_strings, &tokens, to_array, &byte_ids, to_array, &merges,
                          to_array, &whole))
        return NULL;
    Vocabulary vocabulary = {tokens, byte_ids.data, merges.data, merges.count / 3, whole.data, whole.count};
    return new_capsule(model_new(&vocabulary), "Model");
}

static PyObject *new_encoder(PyObject *module, PyObject *capsule) {
    const Model *model;
    return to_model(capsule, &model) ? new_capsule(encoder_new(model), "Encoder") : NULL;
}

static PyObject *merge_words(PyObject *module, PyObject *args) {
    WordEncoder *encoder;
    Strings words;
    Rows rows = {0};
    if (!PyArg_ParseTuple(args, "O&O&", to_encoder, &encoder, to_strings, &words)) return NULL;
    Unlocked unlocked = unlock(true);
    bool ok = encode_each_word(encoder, words, &rows, &unlocked.watch);
    relock(&unlocked);
    PyObject *result = ok ? Py_BuildValue("NN", bytes_of(rows.ids.data, rows.ids.size, sizeof(uint32_t)),
                                          bytes_of(rows.bounds.data, rows.bounds.size, sizeof(uint64_t)))
                          : failure();
    rows_free(&rows);
    return result;
}

/* Cuts the texts into jobs, and returns their size in characters, or -1. */
static Py_ssize_t plan_jobs(Batch *batch, PyObject *texts) {
    size_t count = (size_t)PyTuple_Size(texts), capacity = 0, first = 0;
    Py_ssize_t total = 0, planned = 0;
    if (!(batch->texts = calloc(count + 1, sizeof *batch->texts))) return -1;
    for (size_t i = 0; i < count; i++) {
        Py_ssize_t size = PyUnicode_GetLength(PyTuple_GetItem(texts, (Py_ssize_t)i));
        if (size < 0) return -1;
        total += size + 1;
        if (total - planned < JOB_CHARACTERS && i + 1 < count) continue;
        Job *jobs = grown(batch->jobs, &capacity, batch->job_count + 1, sizeof *jobs);
        if (!jobs) return -1;
        batch->jobs = jobs;
        jobs[batch->job_count++] = (Job){.first = first, .end = i + 1};
        first = i + 1;
        planned = total;
    }
    return total;
}

static bool start_batch(Batch *batch, PyObject *texts, PyObject *capsules) {
    WordEncoder *encoders[MOST_THREADS];
    size_t count = 0;
    for (; count < MOST_THREADS && (Py_ssize_t)count < PyList_Size(capsules); count++)
        if (!to_encoder(PyList_GetItem(capsules, (Py_ssize_t)count), &encoders[count])) return false;
    if (!count || !batch_start(batch, encoders, batch->job_count > 1 ? count : 1)) return false;
    for (const Job *job = batch->jobs; job < batch->jobs + batch->job_count; job++) {
        for (size_t i = job->first; i < job->end; i++)
            if (!to_utf8(PyTuple_GetItem(texts, (Py_ssize_t)i), &batch->texts[i])) return false;
        batch_supply(batch);
        if (PyErr_CheckSignals() < 0) return false;
    }
    return true;
}

static bool finish_job(Batch *batch, size_t number, bool release_gil) {
    bool ok = true;
    if (!batch_is_finished(batch, number)) {
        size_t end = number + (batch->worker_count > 1 ? JOBS_WITH_HELP : JOBS_ALONE);
        Unlocked unlocked = unlock(release_gil);
        for (size_t job = number; ok && job < end && job < batch->job_count; job++)
            ok = batch_finish(batch, job, &unlocked.watch);
        relock(&unlocked);
    }
    return ok && batch->jobs[number].ok && PyErr_CheckSignals() == 0;
}

static PyObject *new_numbers(PyObject *module, PyObject *argument) {
    size_t count = PyLong_AsSize_t(argument);
    return PyErr_Occurred() ? NULL : new_capsule(numbers_new(count), "Numbers");
}

/* To a bytearray, which numpy can take over as a writable array. */
static bool append_ids(const Job *job, PyObject *array) {
    Py_ssize_t held = PyByteArray_Size(array), more = (Py_ssize_t)(job->rows.ids.size * sizeof(uint32_t));
    if (PyByteArray_Resize(array, held + more) < 0) return false;
    memcpy(PyByteArray_AsString(array) + held, job->rows.ids.data, (size_t)more);
    return true;
}

/* What `encode` returns. With `numbers` the columns are lists, and without, the ids are a bytearray. */
typedef struct {
    Numbers *numbers;
    PyObject *columns[COLUMN_COUNT], *lengths;
    bool dropped, rewritten;
} Encoded;

static bool begin_encoded(Encoded *out, Py_ssize_t count, bool with_offsets, bool with_ones) {
    if (!(out->lengths = PyBytes_FromStringAndSize(NULL, count * (Py_ssize_t)sizeof(int64_t)))) return false;
    if (!out->numbers) return (out->columns[IDS] = PyByteArray_FromStringAndSize(NULL, 0)) != NULL;
    const bool wanted[COLUMN_COUNT] = {true, with_offsets, with_ones};
    for (Column column = 0; column < COLUMN_COUNT; column++)
        if (wanted[column] && !(out->columns[column] = column_new(count))) return false;
    return true;
}

static bool take_rows(Encoded *out, Job *job) {
    int64_t *lengths = (int64_t *)PyBytes_AsString(out->lengths) + job->first;
    for (size_t i = 0; i < job->end - job->first; i++)
        lengths[i] = (int64_t)(job->rows.bounds.data[i + 1] - job->rows.bounds.data[i]);
    out->rewritten |= job->rows.rewritten;
    out->dropped |= job->rows.dropped;
    bool ok = out->numbers || append_ids(job, out->columns[IDS]);
    for (Column column = 0; ok && out->numbers && column < COLUMN_COUNT; column++)
        ok = !out->columns[column] || column_fill(out->columns[column], column, job, out->numbers);
    rows_free(&job->rows);
    return ok;
}

static PyObject *end_encoded(Encoded *out, bool ok) {
    if (out->rewritten || out->dropped) Py_CLEAR(out->columns[OFFSETS]);
    PyObject *result = ok ? PyTuple_New(COLUMN_COUNT + 2) : NULL;
    for (Column column = 0; column < COLUMN_COUNT; column++) {
        PyObject *rows = out->columns[column];
        if (result && rows && out->numbers) column_finish(rows);
        if (result) PyTuple_SetItem(result, column, rows ? rows : Py_NewRef(Py_None));
        else Py_XDECREF(rows);
    }
    if (!result) {
        Py_XDECREF(out->lengths);
        return failure();
    }
    PyTuple_SetItem(result, COLUMN_COUNT, out->lengths);
    PyTuple_SetItem(result, COLUMN_COUNT + 1, PyBool_FromLong(out->dropped));
    return result;
}

static PyObject *encode(PyObject *module, PyObject *args) {
    Batch batch = {0};
    Encoded out = {0};
    PyObject *encoders, *texts;
    Py_ssize_t limit;
    int keep_last, with_offsets, with_ones, split_special;
    Array prefix, suffix;
    if (!PyArg_ParseTuple(args, "O!O&O!O&nppppO&O&", &PyList_Type, &encoders, to_pretokenizer,
                          &batch.pretokenizer, &PyTuple_Type, &texts, to_numbers, &out.numbers, &limit,
                          &keep_last, &with_offsets, &with_ones, &split_special, to_array, &prefix, to_array,
                          &suffix))
        return NULL;
    batch.options = (RowOptions){(size_t)limit, keep_last,   with_offsets, split_special,
                                 prefix.data,   suffix.data, prefix.count, suffix.count};
    Py_ssize_t size = plan_jobs(&batch, texts);
    bool ok = size >= 0 && begin_encoded(&out, PyTuple_Size(texts), with_offsets, with_ones) &&
              start_batch(&batch, texts, encoders);
    /* Each job's rows are taken while the other threads go on. */
    for (size_t job = 0; ok && job < batch.job_count; job++)
        ok = finish_job(&batch, job, size >= FEWEST_CHARACTERS_WITHOUT_GIL) &&
             take_rows(&out, &batch.jobs[job]);
    batch_free(&batch);
    return end_encoded(&out, ok);
}

static void pad_row(const uint32_t *ids, size_t count, size_t width, int64_t pad_id, bool left, int64_t *row,
                    int64_t *mask) {
    size_t first_id = left ? width - count : 0, first_pad = left ? 0 : count;
    for (size_t i = 0; i < count; i++) row[first_id + i] = ids[i];
    for (size_t i = 0; i < count; i++) mask[first_id + i] = 1;
    for (size_t i = 0; i < width - count; i++) row[first_pad + i] = pad_id;
    for (size_t i = 0; i < width - count; i++) mask[first_pad + i] = 0;
}

static PyObject *pad(PyObject *module, PyObject *args) {
    Py_buffer ids, matrix, mask;
    Array length_array;
    Py_ssize_t width;
    long long pad_id;
    int left;
    if (!PyArg_ParseTuple(args, "y*O&nLpw*w*", &ids, to_array, &length_array, &width, &pad_id, &left, &matrix,
                          &mask))
        return NULL;
    const int64_t *lengths = length_array.data;
    const uint32_t *row = ids.buf;
    for (size_t i = 0; i < length_array.count / 2; row += lengths[i++])
        pad_row(row, (size_t)lengths[i], (size_t)width, pad_id, left, (int64_t *)matrix.buf + i * width,
                (int64_t *)mask.buf + i * width);
    PyBuffer_Release(&ids);
    PyBuffer_Release(&matrix);
    PyBuffer_Release(&mask);
    return Py_NewRef(Py_None);
}

PyMethodDef ENCODE_FUNCTIONS[] = {
    {"new_model", new_model, METH_VARARGS, NULL},
    {"new_encoder", new_encoder, METH_O, NULL},
    {"encode", encode, METH_VARARGS, NULL},
    {"merge_words", merge_words, METH_VARARGS, NULL},
    {"new_numbers", new_numbers, METH_O, NULL},
    {"pad", pad, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
