/* The functions that make each kind of model, and run one on bare words. */
#include "python/binding.h"

#include "models/bpe/bpe.h"
#include "models/unigram/unigram.h"
#include "models/wordpiece/wordpiece.h"

static PyObject *new_bpe(PyObject *module, PyObject *args) {
    Strings tokens;
    Array byte_ids, merges, whole;
    int over_characters;
    if (!PyArg_ParseTuple(args, "O&O&pO&O&", to_strings, &tokens, to_array, &byte_ids, &over_characters,
                          to_array, &merges, to_array, &whole))
        return NULL;
    BpeTables tables = {tokens,           byte_ids.data, over_characters, merges.data,
                        merges.count / 3, whole.data,    whole.count};
    return new_capsule(bpe_new(&tables), "Model", args);
}

static PyObject *new_wordpiece(PyObject *module, PyObject *args) {
    Strings tokens;
    const char *prefix;
    unsigned unknown;
    Py_ssize_t most;
    if (!PyArg_ParseTuple(args, "O&sIn", to_strings, &tokens, &prefix, &unknown, &most)) return NULL;
    return new_capsule(wordpiece_new(tokens, prefix, unknown, (size_t)most), "Model", NULL);
}

static PyObject *new_unigram(PyObject *module, PyObject *args) {
    Strings tokens;
    Array scores, byte_ids;
    unsigned unknown;
    if (!PyArg_ParseTuple(args, "O&O&IO&", to_strings, &tokens, to_array, &scores, &unknown, to_array,
                          &byte_ids))
        return NULL;
    return new_capsule(unigram_new(tokens, scores.data, unknown, byte_ids.data), "Model", args);
}

static PyObject *new_queue(PyObject *module, PyObject *capsule) {
    const Model *model;
    return to_model(capsule, &model) ? new_capsule(queue_new(model), "Queue", capsule) : NULL;
}

static PyObject *encode_words(PyObject *module, PyObject *args) {
    Queue *queue;
    Strings words;
    Rows rows = {0};
    if (!PyArg_ParseTuple(args, "O&O&", to_queue, &queue, to_strings, &words)) return NULL;
    Unlocked unlocked = unlock(true);
    bool ok = encode_each_word(queue, words, &rows, &unlocked.watch);
    relock(&unlocked);
    PyObject *result = ok ? Py_BuildValue("NN", bytes_of(rows.ids.data, rows.ids.size, sizeof(uint32_t)),
                                          bytes_of(rows.shapes, rows.count, sizeof(Shape)))
                          : failure();
    rows_free(&rows);
    return result;
}

PyMethodDef MODEL_FUNCTIONS[] = {
    {"new_bpe", new_bpe, METH_VARARGS, NULL},           {"new_wordpiece", new_wordpiece, METH_VARARGS, NULL},
    {"new_unigram", new_unigram, METH_VARARGS, NULL},   {"new_queue", new_queue, METH_O, NULL},
    {"encode_words", encode_words, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL},
};
