/* hf_ext.bpe._core: with lists.c, all that knows Python objects. _core.pyi describes each function.
 *
 * Arrays cross as bytes objects, and C objects as capsules. The callers in hf_ext.bpe pass arrays
 * that agree with each other, and give an encoder, counter or trainer to one thread at a time. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "batch.h"
#include "count.h"
#include "lists.h"
#include "train.h"

enum { FEWEST_CHARACTERS_WITHOUT_GIL = 2048 }; /* handing the GIL over costs more than encoding less */
/* Jobs done for each release of the GIL. Taking it back from a busy thread costs 5 ms, in which
 * other workers, if there are any, go on. */
enum { JOBS_WITH_HELP = 4, JOBS_ALONE = 256 };
enum { LONGEST_TEXT = INT32_MAX, IGNORED_LABEL = -100, DECODE_BLOCK = 16 };

/* ---- Arguments ---- */

static int to_strings(PyObject *packed, void *strings) {
    const char *bytes, *bounds;
    Py_ssize_t size, bounds_size;
    if (!PyArg_ParseTuple(packed, "y#y#", &bytes, &size, &bounds, &bounds_size)) return 0;
    *(Strings *)strings =
        (Strings){(const uint8_t *)bytes, (const uint64_t *)bounds, (size_t)bounds_size / 8 - 1};
    return 1;
}

typedef struct {
    const void *data;
    size_t count; /* of 32-bit items */
} Array;

static int to_array(PyObject *bytes, void *array) {
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(bytes, &data, &size) < 0) return 0;
    *(Array *)array = (Array){data, (size_t)size / sizeof(uint32_t)};
    return 1;
}

static int to_pointer(PyObject *capsule, void *pointer, const char *name) {
    return (*(void **)pointer = PyCapsule_GetPointer(capsule, name)) != NULL;
}

static int to_pretokenizer(PyObject *capsule, void *out) { return to_pointer(capsule, out, "Pretokenizer"); }
static int to_model(PyObject *capsule, void *out) { return to_pointer(capsule, out, "Model"); }
static int to_encoder(PyObject *capsule, void *out) { return to_pointer(capsule, out, "Encoder"); }
static int to_counter(PyObject *capsule, void *out) { return to_pointer(capsule, out, "Counter"); }
static int to_trainer(PyObject *capsule, void *out) { return to_pointer(capsule, out, "Trainer"); }

static int to_numbers(PyObject *capsule, void *out) {
    return capsule == Py_None || to_pointer(capsule, out, "Numbers");
}

static void free_object(void *object, const char *name) {
    if (strcmp(name, "Pretokenizer") == 0) pretokenizer_free(object);
    if (strcmp(name, "Model") == 0) model_free(object);
    if (strcmp(name, "Encoder") == 0) encoder_free(object);
    if (strcmp(name, "Numbers") == 0) numbers_free(object);
    if (strcmp(name, "Counter") == 0) counter_free(object);
    if (strcmp(name, "Trainer") == 0) trainer_free(object);
}

static void free_capsule(PyObject *capsule) {
    const char *name = PyCapsule_GetName(capsule);
    free_object(PyCapsule_GetPointer(capsule, name), name);
}

static PyObject *new_capsule(void *object, const char *name) {
    if (!object) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(object, name, free_capsule);
    if (!capsule) free_object(object, name);
    return capsule;
}

static PyObject *bytes_of(const void *items, size_t count, size_t item_size) {
    return PyBytes_FromStringAndSize(count ? items : "", (Py_ssize_t)(count * item_size));
}

static PyObject *none_if(bool ok) { return ok ? Py_NewRef(Py_None) : PyErr_NoMemory(); }

/* The str keeps its UTF-8 alive, and the tuple that holds the str keeps that. */
static bool to_utf8(PyObject *text, Utf8 *utf8) {
    Py_ssize_t size;
    if (!(utf8->bytes = PyUnicode_AsUTF8AndSize(text, &size))) return false;
    if (size > LONGEST_TEXT)
        PyErr_Format(PyExc_ValueError, "a text of %zd bytes is past the limit of 2 GiB", size);
    utf8->size = (size_t)size;
    return size <= LONGEST_TEXT;
}

/* ---- Splitting ---- */

static PyObject *instruction_sets(PyObject *module, PyObject *args) {
    InstructionSet sets[MOST_INSTRUCTION_SETS] = {0};
    size_t count = find_instruction_sets(sets);
    return Py_BuildValue(count == 2 ? "(ss)" : count == 1 ? "(s)" : "()", sets[0].name, sets[1].name);
}

static PyObject *new_pretokenizer(PyObject *module, PyObject *args) {
    Array classes, facts, added;
    int pattern;
    const char *instructions;
    Stages stages = {0};
    if (!PyArg_ParseTuple(args, "O&isO&O&O&", to_array, &classes, &pattern, &instructions, to_array, &facts,
                          to_strings, &stages.added_contents, to_array, &added))
        return NULL;
    InstructionSet sets[MOST_INSTRUCTION_SETS];
    for (size_t i = find_instruction_sets(sets); i--;)
        if (strcmp(sets[i].name, instructions) == 0) stages.classify = sets[i].classify;
    stages.classes = classes.data;
    stages.pattern = (Pattern)pattern;
    stages.nfc_facts = facts.data;
    stages.nfc_fact_count = facts.count / 3;
    stages.added_tokens = added.data;
    return new_capsule(pretokenizer_new(&stages), "Pretokenizer");
}

typedef struct {
    Reader reader;
    PyObject *list;
} WordLister;

static bool list_word(Reader *reader, uint32_t id, const uint8_t *text, size_t size) {
    PyObject *word = PyUnicode_FromStringAndSize((const char *)text, (Py_ssize_t)size);
    bool ok = word && PyList_Append(((WordLister *)reader)->list, word) == 0;
    Py_XDECREF(word);
    return ok;
}

static bool list_words(Reader *reader, const Words *words) {
    for (size_t i = 0, start = 0; i < words->count; start = words->ends[i++])
        if (!list_word(reader, 0, words->text + start, words->ends[i] - start)) return false;
    return true;
}

static PyObject *split(PyObject *module, PyObject *args) {
    const Pretokenizer *pretokenizer;
    PyObject *text;
    Utf8 utf8;
    if (!PyArg_ParseTuple(args, "O&U", to_pretokenizer, &pretokenizer, &text) || !to_utf8(text, &utf8))
        return NULL;
    WordLister lister = {{.read_words = list_words, .read_added = list_word, .wanted = MOST_WANTED},
                         PyList_New(0)};
    if (lister.list && pretokenize(pretokenizer, (const uint8_t *)utf8.bytes, utf8.size, &lister.reader))
        return lister.list;
    Py_XDECREF(lister.list);
    return PyErr_NoMemory();
}

/* ---- Encoding ---- */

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
    PyThreadState *released = PyEval_SaveThread();
    bool ok = encode_each_word(encoder, words, &rows);
    PyEval_RestoreThread(released);
    PyObject *result = ok ? Py_BuildValue("NN", bytes_of(rows.ids.data, rows.ids.size, sizeof(uint32_t)),
                                          bytes_of(rows.bounds.data, rows.bounds.size, sizeof(uint64_t)))
                          : PyErr_NoMemory();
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
    }
    return true;
}

static bool finish_job(Batch *batch, size_t number, bool release_gil) {
    if (!batch_is_finished(batch, number)) {
        size_t end = number + (batch->worker_count > 1 ? JOBS_WITH_HELP : JOBS_ALONE);
        PyThreadState *released = release_gil ? PyEval_SaveThread() : NULL;
        for (size_t job = number; job < end && job < batch->job_count; job++) batch_finish(batch, job);
        if (released) PyEval_RestoreThread(released);
    }
    return batch->jobs[number].ok && PyErr_CheckSignals() == 0;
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
        if (!result) Py_XDECREF(rows);
        else
            PyTuple_SetItem(result, column,
                            !rows          ? Py_NewRef(Py_None)
                            : out->numbers ? column_finish(rows)
                                           : rows);
    }
    if (!result) {
        Py_XDECREF(out->lengths);
        return PyErr_Occurred() ? NULL : PyErr_NoMemory();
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
    Py_RETURN_NONE;
}

/* ---- Decoding ---- */

static bool append_token(Bytes *text, Strings tokens, size_t id) {
    size_t size = string_size(tokens, id);
    if (!bytes_reserve(text, size + DECODE_BLOCK)) return false;
    bool block_fits = size <= DECODE_BLOCK && tokens.bounds[id] + DECODE_BLOCK <= tokens.bounds[tokens.count];
    if (block_fits) memcpy(text->data + text->size, string_at(tokens, id), DECODE_BLOCK);
    else memcpy(text->data + text->size, string_at(tokens, id), size);
    text->size += size;
    return true;
}

static PyObject *decode(PyObject *module, PyObject *args) {
    Strings tokens;
    PyObject *ids;
    if (!PyArg_ParseTuple(args, "O&O!", to_strings, &tokens, &PyList_Type, &ids)) return NULL;
    Bytes text = {0};
    Py_ssize_t count = PyList_Size(ids), i = 0;
    for (; i < count; i++) {
        Py_ssize_t id = PyLong_AsSsize_t(PyList_GetItem(ids, i));
        if (id == IGNORED_LABEL) continue;
        if ((size_t)id >= tokens.count) {
            if (!PyErr_Occurred()) PyErr_Format(PyExc_ValueError, "id %zd is not in the vocabulary", id);
            break;
        }
        if (!append_token(&text, tokens, (size_t)id)) {
            PyErr_NoMemory();
            break;
        }
    }
    PyObject *decoded = NULL;
    if (i == count)
        decoded =
            PyUnicode_DecodeUTF8(text.size ? (const char *)text.data : "", (Py_ssize_t)text.size, "replace");
    free(text.data);
    return decoded;
}

/* ---- Counting and training ---- */

static PyObject *new_counter(PyObject *module, PyObject *args) {
    return new_capsule(counter_new(), "Counter");
}

static PyObject *count(PyObject *module, PyObject *args) {
    Counter *counter;
    const Pretokenizer *pretokenizer;
    PyObject *texts;
    if (!PyArg_ParseTuple(args, "O&O&O!", to_counter, &counter, to_pretokenizer, &pretokenizer, &PyTuple_Type,
                          &texts))
        return NULL;
    Py_ssize_t count = PyTuple_Size(texts);
    Utf8 *utf8 = calloc((size_t)count + 1, sizeof *utf8);
    bool ok = utf8 != NULL;
    for (Py_ssize_t i = 0; ok && i < count; i++) ok = to_utf8(PyTuple_GetItem(texts, i), &utf8[i]);
    PyThreadState *released = PyEval_SaveThread();
    for (Py_ssize_t i = 0; ok && i < count; i++)
        ok = counter_add_text(counter, pretokenizer, (const uint8_t *)utf8[i].bytes, utf8[i].size);
    PyEval_RestoreThread(released);
    free(utf8);
    return PyErr_Occurred() ? NULL : none_if(ok);
}

static PyObject *add_counts(PyObject *module, PyObject *args) {
    Counter *counter, *other;
    if (!PyArg_ParseTuple(args, "O&O&", to_counter, &counter, to_counter, &other)) return NULL;
    return none_if(counter_add_counter(counter, other));
}

static PyObject *counted(PyObject *module, PyObject *capsule) {
    const Counter *c;
    if (!to_counter(capsule, &c)) return NULL;
    const uint64_t zero = 0, *bounds = c->words.count ? c->words.bounds.data : &zero;
    return Py_BuildValue("NNN", bytes_of(c->words.bytes.data, c->words.bytes.size, 1),
                         bytes_of(bounds, c->words.count + 1, sizeof(uint64_t)),
                         bytes_of(c->counts.data, c->counts.size, sizeof(uint64_t)));
}

static PyObject *new_trainer(PyObject *module, PyObject *args) {
    Strings spellings;
    Array symbols, bounds, counts;
    if (!PyArg_ParseTuple(args, "O&O&O&O&", to_strings, &spellings, to_array, &symbols, to_array, &bounds,
                          to_array, &counts))
        return NULL;
    CountedWords words = {spellings, symbols.data, bounds.data, counts.data, counts.count / 2};
    PyThreadState *released = PyEval_SaveThread();
    Trainer *trainer = trainer_new(&words);
    PyEval_RestoreThread(released);
    return new_capsule(trainer, "Trainer");
}

static PyObject *propose(PyObject *module, PyObject *capsule) {
    Trainer *trainer;
    Proposal proposal;
    if (!to_trainer(capsule, &trainer)) return NULL;
    if (!trainer_propose(trainer, &proposal)) return PyErr_NoMemory();
    if (!proposal.count) Py_RETURN_NONE;
    return Py_BuildValue("IIK", proposal.left, proposal.right, (unsigned long long)proposal.count);
}

static PyObject *accept_proposal(PyObject *module, PyObject *capsule) {
    Trainer *trainer;
    return to_trainer(capsule, &trainer) ? none_if(trainer_merge(trainer)) : NULL;
}

static PyMethodDef FUNCTIONS[] = {
    {"instruction_sets", instruction_sets, METH_NOARGS, NULL},
    {"new_pretokenizer", new_pretokenizer, METH_VARARGS, NULL},
    {"split", split, METH_VARARGS, NULL},
    {"new_model", new_model, METH_VARARGS, NULL},
    {"new_encoder", new_encoder, METH_O, NULL},
    {"encode", encode, METH_VARARGS, NULL},
    {"merge_words", merge_words, METH_VARARGS, NULL},
    {"new_numbers", new_numbers, METH_O, NULL},
    {"pad", pad, METH_VARARGS, NULL},
    {"decode", decode, METH_VARARGS, NULL},
    {"new_counter", new_counter, METH_NOARGS, NULL},
    {"count", count, METH_VARARGS, NULL},
    {"add_counts", add_counts, METH_VARARGS, NULL},
    {"counted", counted, METH_O, NULL},
    {"new_trainer", new_trainer, METH_VARARGS, NULL},
    {"propose", propose, METH_O, NULL},
    {"accept_proposal", accept_proposal, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef MODULE = {PyModuleDef_HEAD_INIT, .m_name = "hf_ext.bpe._core", .m_methods = FUNCTIONS};

PyMODINIT_FUNC PyInit__core(void) { return PyModuleDef_Init(&MODULE); }
