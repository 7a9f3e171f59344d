/* The module, and what its functions share. */
#include "python/lists.h"
#include "train/count.h"
#include "train/train.h"

int to_strings(PyObject *packed, void *strings) {
    PyObject *data, *ends;
    char *bytes, *bounds;
    Py_ssize_t size, bounds_size;
    if (!PyArg_ParseTuple(packed, "SS", &data, &ends) || PyBytes_AsStringAndSize(data, &bytes, &size) < 0 ||
        PyBytes_AsStringAndSize(ends, &bounds, &bounds_size) < 0)
        return 0;
    *(Strings *)strings =
        (Strings){(const uint8_t *)bytes, (const uint64_t *)bounds, (size_t)bounds_size / 8 - 1};
    return 1;
}

int to_array(PyObject *bytes, void *array) {
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(bytes, &data, &size) < 0) return 0;
    *(Array *)array = (Array){data, (size_t)size / sizeof(uint32_t), (size_t)size};
    return 1;
}

static int to_pointer(PyObject *capsule, void *pointer, const char *name) {
    return (*(void **)pointer = PyCapsule_GetPointer(capsule, name)) != NULL;
}

int to_pretokenizer(PyObject *capsule, void *out) { return to_pointer(capsule, out, "Pretokenizer"); }
int to_model(PyObject *capsule, void *out) { return to_pointer(capsule, out, "Model"); }
int to_queue(PyObject *capsule, void *out) { return to_pointer(capsule, out, "Queue"); }
int to_counter(PyObject *capsule, void *out) { return to_pointer(capsule, out, "Counter"); }
int to_trainer(PyObject *capsule, void *out) { return to_pointer(capsule, out, "Trainer"); }

int to_numbers(PyObject *capsule, void *out) {
    return capsule == Py_None || to_pointer(capsule, out, "Numbers");
}

static void free_object(void *object, const char *name) {
    if (strcmp(name, "Pretokenizer") == 0) pretokenizer_free(object);
    if (strcmp(name, "Model") == 0) ((Model *)object)->free(object);
    if (strcmp(name, "Queue") == 0) queue_free(object);
    if (strcmp(name, "Numbers") == 0) numbers_free(object);
    if (strcmp(name, "ShortCall") == 0) free(object);
    if (strcmp(name, "Counter") == 0) counter_free(object);
    if (strcmp(name, "Trainer") == 0) trainer_free(object);
}

static void free_capsule(PyObject *capsule) {
    const char *name = PyCapsule_GetName(capsule);
    free_object(PyCapsule_GetPointer(capsule, name), name);
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

PyObject *new_capsule(void *object, const char *name, PyObject *borrowed) {
    if (!object) return failure();
    PyObject *capsule = PyCapsule_New(object, name, free_capsule);
    if (!capsule) free_object(object, name);
    else PyCapsule_SetContext(capsule, Py_XNewRef(borrowed));
    return capsule;
}

PyObject *bytes_of(const void *items, size_t count, size_t item_size) {
    return PyBytes_FromStringAndSize(count ? items : "", (Py_ssize_t)(count * item_size));
}

PyObject *failure(void) { return PyErr_Occurred() ? NULL : PyErr_NoMemory(); }

bool fits_core(Py_ssize_t size) {
    if (size > LONGEST_TEXT)
        PyErr_Format(PyExc_ValueError, "a text of at least %zd bytes is past the limit of 2 GiB", size);
    return size <= LONGEST_TEXT;
}

bool to_utf8(PyObject *text, Utf8 *utf8) {
    Py_ssize_t size;
    if (!(utf8->bytes = PyUnicode_AsUTF8AndSize(text, &size))) return false;
    utf8->size = (size_t)size;
    return fits_core(size);
}

static bool no_signal_came(Watch *watch) {
    Unlocked *unlocked = (Unlocked *)watch;
    bool was_released = unlocked->state != NULL;
    relock(unlocked);
    bool quiet = PyErr_CheckSignals() == 0;
    *unlocked = unlock(was_released);
    return quiet;
}

Unlocked unlock(bool release_gil) {
    return (Unlocked){{no_signal_came, 0}, release_gil ? PyEval_SaveThread() : NULL};
}

void relock(Unlocked *unlocked) {
    if (unlocked->state) PyEval_RestoreThread(unlocked->state);
}

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "hf_ext.core._core"};
    PyMethodDef *groups[] = {TEXT_FUNCTIONS,   MODEL_FUNCTIONS, ENCODE_FUNCTIONS, SHORT_FUNCTIONS,
                             DECODE_FUNCTIONS, TRAIN_FUNCTIONS, CHUNK_FUNCTIONS,  POOL_FUNCTIONS};
    PyObject *module = PyModule_Create(&definition);
    for (size_t i = 0; module && i < sizeof groups / sizeof *groups; i++)
        if (PyModule_AddFunctions(module, groups[i]) < 0) Py_CLEAR(module);
    return module;
}
