/* The functions that make a pretokenizer, and show its words. */
#include "python/binding.h"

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
    return failure();
}

PyMethodDef SPLIT_FUNCTIONS[] = {
    {"instruction_sets", instruction_sets, METH_NOARGS, NULL},
    {"new_pretokenizer", new_pretokenizer, METH_VARARGS, NULL},
    {"split", split, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
