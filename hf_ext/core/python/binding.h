/* hf_ext.core._core. Only the files of this folder know Python's objects; _core.pyi describes each function.
 *
 * Arrays cross as bytes objects, and C objects as capsules. The callers in hf_ext.core pass arrays
 * that agree with each other, and give a queue, counter or trainer to one thread at a time.
 *
 * A build with a later Python's headers has to run on 3.11. So Py_RETURN_NONE and its like are not used,
 * as from 3.12 they take no reference; nor are "#" formats, which from 3.13 need a later Python. */
#ifndef HF_EXT_BINDING_H
#define HF_EXT_BINDING_H

#include <Python.h>

#include "encode/batch.h"

extern PyMethodDef TEXT_FUNCTIONS[], MODEL_FUNCTIONS[], ENCODE_FUNCTIONS[], SHORT_FUNCTIONS[],
    DECODE_FUNCTIONS[], TRAIN_FUNCTIONS[], CHUNK_FUNCTIONS[], POOL_FUNCTIONS[];

typedef struct {
    const void *data;
    size_t count; /* of 32-bit items */
    size_t size;  /* in bytes */
} Array;

/* Converters for "O&". */
int to_strings(PyObject *packed, void *strings);
int to_array(PyObject *bytes, void *array);
int to_pretokenizer(PyObject *capsule, void *out);
int to_model(PyObject *capsule, void *out);
int to_options(PyObject *row_options, void *out);
int to_queue(PyObject *capsule, void *out);
int to_numbers(PyObject *capsule_or_none, void *out);
int to_counter(PyObject *capsule, void *out);
int to_trainer(PyObject *capsule, void *out);
bool fits_core(Py_ssize_t text_size);
/* The UTF-8 lives as long as the str. */
bool to_utf8(PyObject *text, Utf8 *utf8);

/* Takes over the object. NULL stands for a failure to make it.
 * Unless NULL, `borrowed` holds the arrays that the object points into, and is kept alive with it. */
PyObject *new_capsule(void *object, const char *name, PyObject *borrowed);
PyObject *bytes_of(const void *items, size_t count, size_t item_size);
/* NULL, with MemoryError set unless another exception is. */
PyObject *failure(void);

enum { FEWEST_CHARACTERS_WITHOUT_GIL = 2048 }; /* handing the GIL over costs more than encoding less */

/* A stretch of work without the GIL. Its watch takes the GIL back now and then, to look for Ctrl-C. */
typedef struct {
    Watch watch;          /* first, so that a Watch pointer is also this one */
    PyThreadState *state; /* NULL while the GIL is held */
} Unlocked;

Unlocked unlock(bool release_gil);
void relock(Unlocked *unlocked);

#endif
