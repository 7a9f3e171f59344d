/* The functions that count words and learn merges. */
#include "python/binding.h"
#include "train/count.h"
#include "train/train.h"

static PyObject *none_if(bool ok) { return ok ? Py_NewRef(Py_None) : failure(); }

static PyObject *new_counter(PyObject *module, PyObject *args) {
    return new_capsule(counter_new(), "Counter", NULL);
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
    Unlocked unlocked = unlock(true);
    for (Py_ssize_t i = 0; ok && i < count; i++)
        ok = counter_add_text(counter, pretokenizer, (const uint8_t *)utf8[i].bytes, utf8[i].size,
                              &unlocked.watch);
    relock(&unlocked);
    free(utf8);
    return none_if(ok);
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
    Unlocked unlocked = unlock(true);
    Trainer *trainer = trainer_new(&words, &unlocked.watch);
    relock(&unlocked);
    return new_capsule(trainer, "Trainer", NULL);
}

static PyObject *propose(PyObject *module, PyObject *capsule) {
    Trainer *trainer;
    Proposal proposal;
    if (!to_trainer(capsule, &trainer)) return NULL;
    if (!trainer_propose(trainer, &proposal)) return PyErr_NoMemory();
    if (!proposal.count) return Py_NewRef(Py_None);
    return Py_BuildValue("IIK", proposal.left, proposal.right, (unsigned long long)proposal.count);
}

static PyObject *accept_proposal(PyObject *module, PyObject *capsule) {
    Trainer *trainer;
    return to_trainer(capsule, &trainer) ? none_if(trainer_merge(trainer)) : NULL;
}

PyMethodDef TRAIN_FUNCTIONS[] = {
    {"new_counter", new_counter, METH_NOARGS, NULL},    {"count", count, METH_VARARGS, NULL},
    {"add_counts", add_counts, METH_VARARGS, NULL},     {"counted", counted, METH_O, NULL},
    {"new_trainer", new_trainer, METH_VARARGS, NULL},   {"propose", propose, METH_O, NULL},
    {"accept_proposal", accept_proposal, METH_O, NULL}, {NULL, NULL, 0, NULL},
};
