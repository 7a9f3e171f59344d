/* hf_ext.bpe._core: the only file that knows Python. _core.pyi describes each function.
 *
 * Arrays cross as bytes objects, and C objects as capsules. The callers in hf_ext.bpe pass arrays
 * that agree with each other, and give an encoder, counter or trainer to one thread at a time. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "count.h"
#include "encode.h"
#include "train.h"

/* Handing the GIL over costs more than encoding this much text. */
enum { FEWEST_BYTES_WITHOUT_GIL = 2048 };
enum { LONGEST_TEXT = INT32_MAX, IGNORED_LABEL = -100, DECODE_BLOCK = 16 };

/* ---- Arguments ---- */

static int to_strings(PyObject *packed, void *strings) {
    const char *bytes, *bounds;
    Py_ssize_t size, bounds_size;
    if (!PyArg_ParseTuple(packed, "y#y#", &bytes, &size, &bounds, &bounds_size)) return 0;
    *(Strings *)strings = (Strings){(const uint8_t *)bytes, (const uint64_t *)bounds, (size_t)bounds_size / 8 - 1};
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

static void free_object(void *object, const char *name) {
    if (strcmp(name, "Pretokenizer") == 0) pretokenizer_free(object);
    if (strcmp(name, "Model") == 0) model_free(object);
    if (strcmp(name, "Encoder") == 0) encoder_free(object);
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

typedef struct {
    const char *bytes;
    Py_ssize_t size;
} Utf8;

typedef bool (*TextHandler)(void *handler, const Pretokenizer *, const uint8_t *text, size_t size);

/* Hands over each str of a tuple, which keeps them alive while the GIL is released. */
static bool for_each_text(PyObject *texts, const Pretokenizer *pretokenizer, TextHandler handle, void *handler) {
    Py_ssize_t count = PyTuple_Size(texts), i = 0;
    Utf8 *utf8 = PyMem_Calloc((size_t)count + 1, sizeof *utf8);
    size_t total = 0;
    for (; utf8 && i < count; total += (size_t)utf8[i++].size) {
        if (!(utf8[i].bytes = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(texts, i), &utf8[i].size))) break;
        if (utf8[i].size > LONGEST_TEXT) {
            PyErr_Format(PyExc_ValueError, "a text of %zd bytes is past the limit of 2 GiB; split it", utf8[i].size);
            break;
        }
    }
    bool ok = utf8 && i == count;
    PyThreadState *released = total >= FEWEST_BYTES_WITHOUT_GIL ? PyEval_SaveThread() : NULL;
    for (i = 0; ok && i < count; i++)
        ok = handle(handler, pretokenizer, (const uint8_t *)utf8[i].bytes, (size_t)utf8[i].size);
    if (released) PyEval_RestoreThread(released);
    PyMem_Free(utf8);
    if (!ok && !PyErr_Occurred()) PyErr_NoMemory();
    return ok;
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
    if (!PyArg_ParseTuple(args, "O&U", to_pretokenizer, &pretokenizer, &text) ||
        !(utf8.bytes = PyUnicode_AsUTF8AndSize(text, &utf8.size)))
        return NULL;
    WordLister lister = {{.read_words = list_words, .read_added = list_word, .wanted = MOST_WANTED}, PyList_New(0)};
    if (lister.list && pretokenize(pretokenizer, (const uint8_t *)utf8.bytes, (size_t)utf8.size, &lister.reader))
        return lister.list;
    Py_XDECREF(lister.list);
    return PyErr_NoMemory();
}

/* ---- Encoding ---- */

static PyObject *new_model(PyObject *module, PyObject *args) {
    Strings tokens;
    Array byte_ids, merges, whole;
    if (!PyArg_ParseTuple(args, "O&O&O&O&", to_strings, &tokens, to_array, &byte_ids, to_array, &merges, to_array,
                          &whole))
        return NULL;
    Vocabulary vocabulary = {tokens, byte_ids.data, merges.data, merges.count / 3, whole.data, whole.count};
    return new_capsule(model_new(&vocabulary), "Model");
}

static PyObject *new_encoder(PyObject *module, PyObject *capsule) {
    const Model *model;
    return to_model(capsule, &model) ? new_capsule(encoder_new(model), "Encoder") : NULL;
}

static PyObject *finish_rows(Encoder *e, bool ok) {
    PyObject *rows = NULL;
    if (ok) {
        bool has_offsets = e->options.with_offsets && !e->reader.rewritten;
        rows = Py_BuildValue("NNNO", bytes_of(e->ids.data, e->ids.size, sizeof(uint32_t)),
                             bytes_of(e->bounds.data, e->bounds.size, sizeof(uint64_t)),
                             has_offsets ? bytes_of(e->offsets.data, e->offsets.size, sizeof(uint32_t))
                                         : Py_NewRef(Py_None),
                             e->words.dropped ? Py_True : Py_False);
    }
    encoder_end(e);
    return rows || PyErr_Occurred() ? rows : PyErr_NoMemory();
}

static bool encode_text(void *encoder, const Pretokenizer *pretokenizer, const uint8_t *text, size_t size) {
    return encoder_add_text(encoder, pretokenizer, text, size);
}

static PyObject *encode(PyObject *module, PyObject *args) {
    Encoder *encoder;
    const Pretokenizer *pretokenizer;
    PyObject *texts;
    Py_ssize_t limit;
    int keep_last, with_offsets, split_special;
    Array prefix, suffix;
    if (!PyArg_ParseTuple(args, "O&O&O!npppO&O&", to_encoder, &encoder, to_pretokenizer, &pretokenizer, &PyTuple_Type,
                          &texts, &limit, &keep_last, &with_offsets, &split_special, to_array, &prefix, to_array,
                          &suffix))
        return NULL;
    RowOptions options = {(size_t)limit, keep_last,   with_offsets, split_special,
                          prefix.data,   suffix.data, prefix.count, suffix.count};
    bool ok = encoder_begin(encoder, &options) && for_each_text(texts, pretokenizer, encode_text, encoder);
    return finish_rows(encoder, ok);
}

static PyObject *merge_words(PyObject *module, PyObject *args) {
    Encoder *encoder;
    Strings words;
    if (!PyArg_ParseTuple(args, "O&O&", to_encoder, &encoder, to_strings, &words)) return NULL;
    PyThreadState *released = PyEval_SaveThread();
    bool ok = encoder_begin(encoder, &(RowOptions){.limit = SIZE_MAX}) && encoder_add_words(encoder, words);
    PyEval_RestoreThread(released);
    return finish_rows(encoder, ok);
}

/* ---- Rows, as Python objects and as matrices ---- */

/* Taking an int from `numbers`, the list 0, 1, 2, ..., saves making one. */
static PyObject *number(PyObject *numbers, Py_ssize_t count, uint32_t value) {
    return value < count ? Py_NewRef(PyList_GetItem(numbers, value)) : PyLong_FromUnsignedLong(value);
}

static PyObject *number_pair(PyObject *numbers, Py_ssize_t count, const uint32_t *values) {
    PyObject *pair = PyTuple_New(2);
    for (Py_ssize_t i = 0; pair && i < 2; i++) {
        PyObject *item = number(numbers, count, values[i]);
        if (item) PyTuple_SetItem(pair, i, item);
        else Py_CLEAR(pair);
    }
    if (pair) PyObject_GC_UnTrack(pair); /* as the collector would, on its first visit to a tuple of ints */
    return pair;
}

static PyObject *row_list(const uint32_t *values, size_t start, size_t end, PyObject *numbers, bool pairs) {
    Py_ssize_t count = PyList_Size(numbers);
    PyObject *row = PyList_New((Py_ssize_t)(end - start));
    for (size_t at = start; row && at < end; at++) {
        PyObject *item = pairs ? number_pair(numbers, count, values + 2 * at) : number(numbers, count, values[at]);
        if (item) PyList_SetItem(row, (Py_ssize_t)(at - start), item);
        else Py_CLEAR(row);
    }
    return row;
}

static PyObject *to_lists(PyObject *module, PyObject *args) {
    Array values, bound_array;
    PyObject *numbers;
    int pairs;
    if (!PyArg_ParseTuple(args, "O&O&O!p", to_array, &values, to_array, &bound_array, &PyList_Type, &numbers, &pairs))
        return NULL;
    const uint64_t *bounds = bound_array.data;
    Py_ssize_t count = (Py_ssize_t)bound_array.count / 2 - 1;
    PyObject *rows = PyList_New(count);
    for (Py_ssize_t i = 0; rows && i < count; i++) {
        PyObject *row = row_list(values.data, (size_t)bounds[i], (size_t)bounds[i + 1], numbers, pairs);
        if (row) PyList_SetItem(rows, i, row);
        else Py_CLEAR(rows);
    }
    return rows;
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
    Array ids, bound_array;
    Py_buffer matrix, mask;
    Py_ssize_t width;
    long long pad_id;
    int left;
    if (!PyArg_ParseTuple(args, "O&O&nLpw*w*", to_array, &ids, to_array, &bound_array, &width, &pad_id, &left, &matrix,
                          &mask))
        return NULL;
    const uint64_t *bounds = bound_array.data;
    for (size_t i = 0; i + 1 < bound_array.count / 2; i++)
        pad_row((const uint32_t *)ids.data + bounds[i], (size_t)(bounds[i + 1] - bounds[i]), (size_t)width, pad_id,
                left, (int64_t *)matrix.buf + i * width, (int64_t *)mask.buf + i * width);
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
        decoded = PyUnicode_DecodeUTF8(text.size ? (const char *)text.data : "", (Py_ssize_t)text.size, "replace");
    free(text.data);
    return decoded;
}

/* ---- Counting and training ---- */

static PyObject *new_counter(PyObject *module, PyObject *args) { return new_capsule(counter_new(), "Counter"); }

static bool count_text(void *counter, const Pretokenizer *pretokenizer, const uint8_t *text, size_t size) {
    return counter_add_text(counter, pretokenizer, text, size);
}

static PyObject *count(PyObject *module, PyObject *args) {
    Counter *counter;
    const Pretokenizer *pretokenizer;
    PyObject *texts;
    if (!PyArg_ParseTuple(args, "O&O&O!", to_counter, &counter, to_pretokenizer, &pretokenizer, &PyTuple_Type, &texts))
        return NULL;
    return for_each_text(texts, pretokenizer, count_text, counter) ? Py_NewRef(Py_None) : NULL;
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
    if (!PyArg_ParseTuple(args, "O&O&O&O&", to_strings, &spellings, to_array, &symbols, to_array, &bounds, to_array,
                          &counts))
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
    {"to_lists", to_lists, METH_VARARGS, NULL},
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
