/* The functions that turn texts into lists and arrays of ids. */
#include "python/matrices.h"

/* Jobs done for each release of the GIL. Taking it back from a busy thread costs 5 ms, in which
 * other workers, if there are any, go on. */
enum { JOBS_WITH_HELP = 4, JOBS_ALONE = 256 };
enum { SLICE_CHARACTERS = 1 << 22 };
enum { CHARACTERS_OF_A_WORD = 16 }; /* a word that the caller has split off takes as long as this many */

/* In characters, or -1. A text that is split into words is a tuple of them. */
static Py_ssize_t size_of(PyObject *text, const RowOptions *options) {
    if (!options->split_into_words) return PyUnicode_GetLength(text);
    if (PyTuple_Check(text)) return PyTuple_Size(text) * CHARACTERS_OF_A_WORD;
    PyErr_SetString(PyExc_TypeError, "a text that is split into words is a tuple");
    return -1;
}

/* Cuts the rows into jobs, and returns their size in characters, or -1. */
static Py_ssize_t plan_jobs(Batch *batch, PyObject *texts) {
    size_t count = (size_t)PyTuple_Size(texts), each = batch->options.text_count, capacity = 0, first = 0;
    Py_ssize_t total = 0, planned = 0;
    if (!(batch->texts = calloc(count + 1, sizeof *batch->texts))) return -1;
    for (size_t i = 0; i < count; i++) {
        Py_ssize_t size = size_of(PyTuple_GetItem(texts, (Py_ssize_t)i), &batch->options);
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

/* Joins the words, each ended by WORD_BREAK, in a bytes object that `copies` keeps alive. */
static bool supply_words(PyObject *words, Utf8 *utf8, PyObject *copies) {
    Py_ssize_t count = PyTuple_Size(words), size = count;
    Utf8 word;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!to_utf8(PyTuple_GetItem(words, i), &word) || !fits_core(size += (Py_ssize_t)word.size))
            return false;
    PyObject *copy = PyBytes_FromStringAndSize(NULL, size);
    bool ok = copy && PyList_Append(copies, copy) == 0;
    uint8_t *next = ok ? (uint8_t *)PyBytes_AsString(copy) : NULL;
    *utf8 = (Utf8){(const char *)next, (size_t)size};
    for (Py_ssize_t i = 0; ok && i < count && (ok = to_utf8(PyTuple_GetItem(words, i), &word)); i++) {
        memcpy(next, word.bytes, word.size);
        next += word.size;
        *next++ = WORD_BREAK;
    }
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
        for (size_t i = job->first * each; i < job->end * each; i++) {
            PyObject *text = PyTuple_GetItem(texts, (Py_ssize_t)i);
            if (!(batch->options.split_into_words ? supply_words(text, &batch->texts[i], copies)
                                                  : supply_text(text, &batch->texts[i], copies)))
                return false;
        }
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

/* What `encode` returns. With `numbers` the columns are lists. Without, the ids and the offsets are
 * bytearrays, which numpy can take over as writable arrays. */
typedef struct {
    Numbers *numbers;
    PyObject *columns[COLUMN_COUNT], *refused;
    Bytes shapes;
    Ints windows;
    size_t shortest, longest; /* of the rows */
    bool dropped;
} Encoded;

static bool begin_encoded(Encoded *out, Py_ssize_t count, unsigned wanted) {
    if (!(out->refused = PyList_New(0))) return false;
    if (!out->numbers) wanted = (wanted & 1 << OFFSETS) | 1 << IDS;
    for (Column column = 0; column < COLUMN_COUNT; column++) {
        if (!(wanted >> column & 1)) continue;
        out->columns[column] = out->numbers ? column_new(count) : PyByteArray_FromStringAndSize(NULL, 0);
        if (!out->columns[column]) return false;
    }
    return true;
}

static bool take_column(Encoded *out, Column column, size_t first, const Rows *rows,
                        const RowOptions *options) {
    if (out->numbers) return column_fill(out->columns[column], first, column, rows, options, out->numbers);
    const Ints *values = column == IDS ? &rows->ids : &rows->offsets;
    return !values->size || append_bytes(out->columns[column], values->data, values->size * sizeof(uint32_t));
}

static bool take_rows(Encoded *out, Job *job, const RowOptions *options) {
    Rows *rows = &job->rows;
    size_t first = out->shapes.size / sizeof(Shape);
    out->dropped |= rows->dropped;
    for (size_t i = 0; i < rows->count; i++) {
        size_t length = row_length(options, rows->shapes[i]);
        if (length < out->shortest || !(first + i)) out->shortest = length;
        if (length > out->longest) out->longest = length;
        if (options->with_windows) ((Window *)rows->windows.data)[i].input += (uint32_t)job->first;
    }
    bool ok = bytes_extend(&out->shapes, (const uint8_t *)rows->shapes, rows->count * sizeof(Shape)) &&
              (!options->with_windows || ints_extend(&out->windows, rows->windows.data, rows->windows.size));
    for (size_t i = 0; ok && i < rows->refused.size; i++) {
        PyObject *input = PyLong_FromSize_t(job->first + rows->refused.data[i]);
        ok = input && PyList_Append(out->refused, input) == 0;
        Py_XDECREF(input);
    }
    for (Column column = 0; ok && column < COLUMN_COUNT; column++)
        ok = !out->columns[column] || take_column(out, column, first, rows, options);
    rows_free(rows);
    return ok;
}

static PyObject *end_encoded(Encoded *out, bool ok) {
    PyObject *columns = ok ? PyTuple_New(COLUMN_COUNT) : NULL, *result = NULL;
    for (Column column = 0; column < COLUMN_COUNT; column++) {
        PyObject *rows = out->columns[column];
        if (columns && rows && out->numbers) column_finish(rows);
        if (columns) PyTuple_SetItem(columns, column, rows ? rows : Py_NewRef(Py_None));
        else Py_XDECREF(rows);
    }
    if (columns)
        result =
            Py_BuildValue("NNONnnN", columns, bytes_of(out->shapes.data, out->shapes.size, 1), out->refused,
                          PyBool_FromLong(out->dropped), (Py_ssize_t)out->shortest, (Py_ssize_t)out->longest,
                          bytes_of(out->windows.data, out->windows.size, sizeof(uint32_t)));
    Py_XDECREF(out->refused);
    free(out->shapes.data);
    free(out->windows.data);
    return result ? result : failure();
}

int to_options(PyObject *tuple, void *options) {
    Py_ssize_t limit, stride;
    int strategy, keep_last, split_special, spares_prefix_space, split_into_words, has_no_words;
    unsigned overflow_type_id;
    Array parts, margins;
    if (!PyArg_ParseTuple(tuple, "O&nippO&pnIpp", to_array, &parts, &limit, &strategy, &keep_last,
                          &split_special, to_array, &margins, &spares_prefix_space, &stride,
                          &overflow_type_id, &split_into_words, &has_no_words))
        return 0;
    RowOptions *o = options;
    *o = (RowOptions){
        .parts = parts.data,
        .part_count = parts.count / 2,
        .limit = (size_t)limit,
        .strategy = (Strategy)strategy,
        .keep_last = keep_last,
        .split_special_tokens = split_special,
        .trimming = {margins.count ? margins.data : NULL, spares_prefix_space},
        .with_windows = stride >= 0,
        .stride = stride >= 0 ? (size_t)stride : 0,
        .overflow_type_id = overflow_type_id,
        .split_into_words = split_into_words,
        .has_no_words = has_no_words,
    };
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
    batch.options.with_word_ids = wanted >> WORD_IDS & 1;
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

static PyObject *fill_matrix(PyObject *module, PyObject *args) {
    Py_buffer values, matrix;
    Array shapes, windows;
    RowOptions options;
    Py_ssize_t width;
    long long fill;
    int column, left;
    if (!PyArg_ParseTuple(args, "w*iy*O&O&O&nLp", &matrix, &column, &values, to_array, &shapes, to_array,
                          &windows, to_options, &options, &width, &fill, &left))
        return NULL;
    Layout layout = {shapes.data, windows.size ? windows.data : NULL, shapes.size / sizeof(Shape),
                     (size_t)width, left};
    matrix_fill(matrix.buf, (Column)column, values.buf, fill, &layout, &options);
    PyBuffer_Release(&values);
    PyBuffer_Release(&matrix);
    return Py_NewRef(Py_None);
}

/* Offsets need not be in order, so this is a scan, which in Python would cost more than encoding the row. */
static PyObject *token_at(PyObject *module, PyObject *args) {
    PyObject *offsets;
    Py_ssize_t first, end, character;
    if (!PyArg_ParseTuple(args, "O!nnn", &PyList_Type, &offsets, &first, &end, &character)) return NULL;
    for (Py_ssize_t token = first; token < end; token++) {
        PyObject *pair = PyList_GetItem(offsets, token), *stop = pair ? PyTuple_GetItem(pair, 1) : NULL;
        if (!stop) return NULL;
        if (character < PyLong_AsSsize_t(stop) && character >= PyLong_AsSsize_t(PyTuple_GetItem(pair, 0)))
            return PyLong_FromSsize_t(token);
    }
    return Py_NewRef(Py_None);
}

PyMethodDef ENCODE_FUNCTIONS[] = {
    {"encode", encode, METH_VARARGS, NULL},
    {"new_numbers", new_numbers, METH_O, NULL},
    {"fill_matrix", fill_matrix, METH_VARARGS, NULL},
    {"token_at", token_at, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
