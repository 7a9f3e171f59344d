/* The function that turns ids into text. */
#include "python/binding.h"

enum { IGNORED_LABEL = -100, DECODE_BLOCK = 16 };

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

PyMethodDef DECODE_FUNCTIONS[] = {
    {"decode", decode, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
