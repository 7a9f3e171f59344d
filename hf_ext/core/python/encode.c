/* The functions that turn texts into lists and arrays of ids. */
#include "python/lists.h"

enum { FEWEST_CHARACTERS_WITHOUT_GIL = 2048 }; /* handing the GIL over costs more than encoding less */
/* Jobs done for each release of the GIL. Taking it back from a busy thread costs 5 ms, in which
 * other workers, if there are any, go on. */
enum { JOBS_WITH_HELP = 4, JOBS_ALONE = 256 };
enum { SLICE_CHARACTERS = 1 << 22 };

/* Cuts the rows into jobs, and returns their size in characters, or -1. */
static Py_ssize_t plan_jobs(Batch *batch, PyObject *texts) {
    size_t count = (size_t)PyTuple_Size(texts), each = batch->options.text_count, capacity = 0, first = 0;
    Py_ssize_t total = 0, planned = 0;
    if (!(batch->texts = calloc(count + 1, sizeof *batch->texts))) return -1;
    for (size_t i = 0; i < count; i++) {
        Py_ssize_t size = PyUnicode_GetLength(PyTuple_GetItem(texts, (Py_ssize_t)i));
        if (size < 0) return -1;
        total += size + 1;
        if ((total - planned < JOB_CHARACTERS && i + 1 < count) || (i + 1) % each) continue;
        Job *jobs = grown(batch->jobs, &capacity, batch->job_count + 1, sizeof *jobs);
        if (!jobs) return -1;
        batch->jobs = jobs;
        jobs[batch->job_count++] = (Job){.first = first, .end = (i + 1) / each};
        first = (i + 1) / each;
        planned = total;
    }
    return total;
}

static bool append_bytes(PyObject *array, const void *bytes, size_t size) {
    Py_ssize_t held = PyByteArray_Size(array);
    if (PyByteArray_Resize(array, held + (Py_ssize_t)size) < 0) return false;
    memcpy(PyByteArray_AsString(array) + held, bytes, size);
    return true;
}

/* Python makes a text's UTF-8 in one go, deaf to Ctrl-C. So a very long one is copied slice by slice,
 * into an array that `copies` keeps alive. An ASCII text is its own UTF-8, and needs no copy. */
static bool supply_text(PyObject *text, Utf8 *utf8, PyObject *copies) {
    Py_ssize_t length = PyUnicode_GetLength(text);
    if (length <= SLICE_CHARACTERS || length > LONGEST_TEXT) return to_utf8(text, utf8);
    PyObject *ascii = PyObject_CallMethod((PyObject *)&PyUnicode_Type, "isascii", "O", text);
    if (!ascii) return false;
    bool as_it_is = ascii == Py_True;
    Py_DECREF(ascii);
    if (as_it_is) return to_utf8(text, utf8);
    PyObject *copy = PyByteArray_FromStringAndSize(NULL, 0);
    bool ok = copy && PyList_Append(copies, copy) == 0;
    for (Py_ssize_t at = 0; ok && at < length; at += SLICE_CHARACTERS) {
        PyObject *slice = PyUnicode_Substring(text, at, at + SLICE_CHARACTERS);
        ok = slice && to_utf8(slice, utf8) && append_bytes(copy, utf8->bytes, utf8->size) &&
             fits_core(PyByteArray_Size(copy)) && PyErr_CheckSignals() == 0;
        Py_XDECREF(slice);
    }
    if (ok) *utf8 = (Utf8){PyByteArray_AsString(copy), (size_t)PyByteArray_Size(copy)};
    Py_XDECREF(copy);
    return ok;
}

static bool start_batch(Batch *batch, PyObject *texts, PyObject *capsules, PyObject *copies) {
    Queue *queues[MOST_THREADS];
    size_t count = 0, each = batch->options.text_count;
    for (; count < MOST_THREADS && (Py_ssize_t)count < PyList_Size(capsules); count++)
        if (!to_queue(PyList_GetItem(capsules, (Py_ssize_t)count), &queues[count])) return false;
    if (!count || !batch_start(batch, queues, batch->job_count > 1 ? count : 1)) return false;
    for (const Job *job = batch->jobs; job < batch->jobs + batch->job_count; job++) {
        for (size_t i = job->first * each; i < job->end * each; i++)
            if (!supply_text(PyTuple_GetItem(texts, (Py_ssize_t)i), &batch->texts[i], copies)) return false;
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
    return PyErr_Occurred() ? NULL : new_capsule(numbers_new(count), "Numbers", NULL);
}

/* What `encode` returns. With `numbers` the columns are lists, and without, the ids are a bytearray, which
 * numpy can take over as a writable array. */
typedef struct {
    Numbers *numbers;
    PyObject *columns[COLUMN_COUNT], *shapes, *refused;
    size_t shortest, longest; /* of the rows */
    bool dropped;
} Encoded;

static bool begin_encoded(Encoded *out, Py_ssize_t count, unsigned wanted) {
    if (!(out->shapes = PyBytes_FromStringAndSize(NULL, count * (Py_ssize_t)sizeof(Shape)))) return false;
    if (!(out->refused = PyList_New(0))) return false;
    if (!out->numbers) return (out->columns[IDS] = PyByteArray_FromStringAndSize(NULL, 0)) != NULL;
    for (Column column = 0; column < COLUMN_COUNT; column++)
        if (wanted >> column & 1 && !(out->columns[column] = column_new(count))) return false;
    return true;
}

static bool take_rows(Encoded *out, Job *job, const RowOptions *options) {
    memcpy((Shape *)PyBytes_AsString(out->shapes) + job->first, job->rows.shapes,
           job->rows.count * sizeof(Shape));
    out->dropped |= job->rows.dropped;
    for (size_t i = 0; i < job->rows.count; i++) {
        size_t length = row_length(options, job->rows.shapes[i]);
        if (length < out->shortest || !(job->first + i)) out->shortest = length;
        if (length > out->longest) out->longest = length;
    }
    bool ok = out->numbers ||
              append_bytes(out->columns[IDS], job->rows.ids.data, job->rows.ids.size * sizeof(uint32_t));
    for (size_t i = 0; ok && i < job->rows.refused.size; i++) {
        PyObject *row = PyLong_FromSize_t(job->first + job->rows.refused.data[i]);
        ok = row && PyList_Append(out->refused, row) == 0;
        Py_XDECREF(row);
    }
    for (Column column = 0; ok && out->numbers && column < COLUMN_COUNT; column++)
        ok = !out->columns[column] || column_fill(out->columns[column], column, job, options, out->numbers);
    rows_free(&job->rows);
    return ok;
}

static PyObject *end_encoded(Encoded *out, bool ok) {
    PyObject *columns = ok ? PyTuple_New(COLUMN_COUNT) : NULL;
    for (Column column = 0; column < COLUMN_COUNT; column++) {
        PyObject *rows = out->columns[column];
        if (columns && rows && out->numbers) column_finish(rows);
        if (columns) PyTuple_SetItem(columns, column, rows ? rows : Py_NewRef(Py_None));
        else Py_XDECREF(rows);
    }
    if (columns)
        return Py_BuildValue("NNNNnn", columns, out->shapes, out->refused, PyBool_FromLong(out->dropped),
                             (Py_ssize_t)out->shortest, (Py_ssize_t)out->longest);
    Py_XDECREF(out->shapes);
    Py_XDECREF(out->refused);
    return failure();
}

static int to_options(PyObject *tuple, void *options) {
    Py_ssize_t limit;
    int strategy, keep_last, split_special, spares_prefix_space;
    Array parts, margins;
    if (!PyArg_ParseTuple(tuple, "O&nippO&p", to_array, &parts, &limit, &strategy, &keep_last, &split_special,
                          to_array, &margins, &spares_prefix_space))
        return 0;
    RowOptions *o = options;
    *o = (RowOptions){0,
                      parts.data,
                      parts.count / 2,
                      (size_t)limit,
                      (Strategy)strategy,
                      keep_last,
                      false,
                      split_special,
                      {margins.count ? margins.data : NULL, spares_prefix_space}};
    for (size_t i = 0; i < o->part_count; i++) o->text_count += o->parts[i].id >= FIRST_TEXT;
    return 1;
}

static PyObject *encode(PyObject *module, PyObject *args) {
    Batch batch = {0};
    Encoded out = {0};
    PyObject *queues, *texts;
    unsigned wanted;
    if (!PyArg_ParseTuple(args, "O!O&O!O&O&I", &PyList_Type, &queues, to_pretokenizer, &batch.pretokenizer,
                          &PyTuple_Type, &texts, to_options, &batch.options, to_numbers, &out.numbers,
                          &wanted))
        return NULL;
    batch.options.with_offsets = wanted >> OFFSETS & 1;
    Py_ssize_t size = plan_jobs(&batch, texts);
    PyObject *copies = size >= 0 ? PyList_New(0) : NULL;
    bool ok = copies &&
              begin_encoded(&out, PyTuple_Size(texts) / (Py_ssize_t)batch.options.text_count, wanted) &&
              start_batch(&batch, texts, queues, copies);
    /* Each job's rows are taken while the other threads go on. */
    for (size_t job = 0; ok && job < batch.job_count; job++)
        ok = finish_job(&batch, job, size >= FEWEST_CHARACTERS_WITHOUT_GIL) &&
             take_rows(&out, &batch.jobs[job], &batch.options);
    batch_free(&batch);
    Py_XDECREF(copies);
    return end_encoded(&out, ok);
}

static int64_t *repeat(int64_t *out, int64_t value, size_t count) {
    if (!value) memset(out, 0, count * sizeof *out);
    for (size_t i = 0; value && i < count; i++) out[i] = value;
    return out + count;
}

static PyObject *fill_matrix(PyObject *module, PyObject *args) {
    Py_buffer ids, matrix;
    Array shapes;
    RowOptions options;
    Py_ssize_t width;
    long long fill;
    int column, left;
    if (!PyArg_ParseTuple(args, "w*iy*O&O&nLp", &matrix, &column, &ids, to_array, &shapes, to_options,
                          &options, &width, &fill, &left))
        return NULL;
    const uint32_t *id = ids.buf;
    int64_t *out = matrix.buf;
    for (size_t row = 0; row < shapes.size / sizeof(Shape); row++) {
        Shape shape = ((const Shape *)shapes.data)[row];
        size_t length = row_length(&options, shape);
        if (left) out = repeat(out, fill, (size_t)width - length);
        for (size_t i = 0; column == IDS && i < length; i++) *out++ = *id++;
        for (const Part *part = options.parts; column != IDS && part < options.parts + options.part_count;
             part++)
            out = repeat(out, part_value((Column)column, *part), part_length(*part, shape));
        if (!left) out = repeat(out, fill, (size_t)width - length);
    }
    PyBuffer_Release(&ids);
    PyBuffer_Release(&matrix);
    return Py_NewRef(Py_None);
}

PyMethodDef ENCODE_FUNCTIONS[] = {
    {"encode", encode, METH_VARARGS, NULL},
    {"new_numbers", new_numbers, METH_O, NULL},
    {"fill_matrix", fill_matrix, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
