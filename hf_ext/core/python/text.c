/* The functions that make a pretokenizer, and show its words. */
#include "python/binding.h"

static PyObject *instruction_sets(PyObject *module, PyObject *args) {
    InstructionSet sets[MOST_INSTRUCTION_SETS] = {0};
    size_t count = find_instruction_sets(sets);
    return Py_BuildValue(count == 2 ? "(ss)" : count == 1 ? "(s)" : "()", sets[0].name, sets[1].name);
}

static bool read_steps(Pretokenizer *p, PyObject *steps) {
    size_t count = (size_t)PyTuple_Size(steps);
    if (!(p->steps = calloc(count + 1, sizeof(Step)))) return false;
    for (; p->step_count < count; p->step_count++) {
        int kind, flags;
        Array pattern, content, classes, facts;
        if (!PyArg_ParseTuple(PyTuple_GetItem(steps, (Py_ssize_t)p->step_count), "iiO&O&O&O&", &kind, &flags,
                              to_array, &pattern, to_array, &content, to_array, &classes, to_array, &facts))
            return false;
        p->steps[p->step_count] = (Step){(StepKind)kind, (unsigned)flags, pattern.data,
                                         content.data,   classes.data,    pattern.size,
                                         content.size,   facts.data,      .fact_count = facts.count / 3};
    }
    return true;
}

static PyObject *new_pretokenizer(PyObject *module, PyObject *args) {
    PyObject *steps;
    Py_ssize_t normalizer_count;
    Array classes, glue, added;
    Strings contents;
    int pattern;
    const char *instructions;
    if (!PyArg_ParseTuple(args, "O!niO&O&sO&O&", &PyTuple_Type, &steps, &normalizer_count, &pattern, to_array,
                          &classes, to_array, &glue, &instructions, to_strings, &contents, to_array, &added))
        return NULL;
    Pretokenizer *p = calloc(1, sizeof *p);
    if (!p) return failure();
    p->normalizer_count = (size_t)normalizer_count;
    p->splitter = (Splitter){classes.data, (Pattern)pattern, NULL, glue.data};
    InstructionSet sets[MOST_INSTRUCTION_SETS];
    for (size_t i = find_instruction_sets(sets); i--;)
        if (strcmp(sets[i].name, instructions) == 0) p->splitter.classify = sets[i].classify;
    if (read_steps(p, steps) && pretokenizer_init(p, contents, added.data))
        return new_capsule(p, "Pretokenizer", args);
    pretokenizer_free(p);
    return failure();
}

typedef struct {
    Reader reader;
    PyObject *list;
} WordLister;

static bool list_word(Reader *reader, uint32_t id, const Text *text) {
    PyObject *word = PyUnicode_FromStringAndSize((const char *)text->bytes, (Py_ssize_t)text->size);
    bool ok = word && PyList_Append(((WordLister *)reader)->list, word) == 0;
    Py_XDECREF(word);
    return ok;
}

static bool list_words(Reader *reader, const Text *text, const Words *words) {
    for (size_t i = 0; i < words->count; i++) {
        Text word = part_of(text, words->starts[i], words->ends[i]);
        if (!list_word(reader, 0, &word)) return false;
    }
    return true;
}

static PyObject *split(PyObject *module, PyObject *args) {
    const Pretokenizer *pretokenizer;
    PyObject *text;
    Utf8 utf8;
    if (!PyArg_ParseTuple(args, "O&U", to_pretokenizer, &pretokenizer, &text) || !to_utf8(text, &utf8))
        return NULL;
    Unlocked locked = unlock(false);
    WordLister lister = {{list_words, list_word, &locked.watch, .wanted = MOST_WANTED}, PyList_New(0)};
    bool ok =
        lister.list && pretokenize(pretokenizer, (const uint8_t *)utf8.bytes, utf8.size, &lister.reader);
    reader_free(&lister.reader);
    if (ok && !lister.reader.refused) return lister.list;
    Py_XDECREF(lister.list);
    return ok ? Py_NewRef(Py_None) : failure();
}

PyMethodDef TEXT_FUNCTIONS[] = {
    {"instruction_sets", instruction_sets, METH_NOARGS, NULL},
    {"new_pretokenizer", new_pretokenizer, METH_VARARGS, NULL},
    {"split", split, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
