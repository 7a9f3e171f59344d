/* The functions that turn texts, or their ids, into mean vectors. */
#include "pool/pool.h"

#include "python/binding.h"

/* A table and the matrix to fill, with the buffers that hold them. */
typedef struct {
    Table table;
    Py_buffer rows, mapping, weights, vectors;
} Call;

static void end_call(Call *call) {
    PyBuffer_Release(&call->rows);
    PyBuffer_Release(&call->mapping);
    PyBuffer_Release(&call->weights);
    PyBuffer_Release(&call->vectors);
}

static size_t fewer_ids(size_t count, const Py_buffer *by_id) {
    size_t held = (size_t)by_id->len / 4;
    return by_id->buf && held < count ? held : count;
}

/* Every count is worked out from the size of a buffer. On failure there is nothing to release. */
static bool begin_call(Call *call, PyObject *table, PyObject *vectors, size_t count) {
    Py_ssize_t width;
    long long skipped;
    int precision, normalize, portable;
    if (!PyArg_ParseTuple(table, "y*niz*z*Lpp", &call->rows, &width, &precision, &call->mapping,
                          &call->weights, &skipped, &normalize, &portable))
        return false;
    bool ok = PyObject_GetBuffer(vectors, &call->vectors, PyBUF_WRITABLE) == 0;
    if (ok && (width < 1 || width > call->rows.len ||
               (precision != INT8 && precision != FLOAT16 && precision != FLOAT32) ||
               (size_t)call->vectors.len / sizeof(float) / (size_t)width != count)) {
        PyErr_SetString(PyExc_ValueError, "the table, its width and the output do not agree");
        ok = false;
    }
    if (!ok) {
        end_call(call);
        return false;
    }
    size_t row_count = (size_t)(call->rows.len / width / precision);
    size_t id_count = fewer_ids(fewer_ids(SIZE_MAX, &call->mapping), &call->weights);
    call->table = (Table){call->rows.buf,    row_count,         (size_t)width, (Precision)precision,
                          call->mapping.buf, call->weights.buf, id_count,      skipped,
                          normalize,         portable};
    return true;
}

static PyObject *pooling_failure(const Pooler *pooler) {
    if (pooler->out_of_range) PyErr_SetString(PyExc_ValueError, "a token's id has no row in the table");
    return failure();
}

static PyObject *pool_flat(PyObject *module, PyObject *args) {
    PyObject *table, *vectors;
    Py_buffer ids, bounds;
    Call call = {0};
    if (!PyArg_ParseTuple(args, "O!y*y*O", &PyTuple_Type, &table, &ids, &bounds, &vectors)) return NULL;
    size_t count = (size_t)bounds.len / sizeof(uint64_t) - 1;
    Pooler pooler = {.table = &call.table};
    bool ok = begin_call(&call, table, vectors, count);
    if (ok) {
        Unlocked unlocked = unlock(true);
        pooler.watch = &unlocked.watch;
        for (size_t i = 0; ok && i < count; i++) {
            uint64_t start = ((const uint64_t *)bounds.buf)[i], end = ((const uint64_t *)bounds.buf)[i + 1];
            pooler.out_of_range = start > end || end > (size_t)ids.len / sizeof(uint32_t);
            ok = !pooler.out_of_range && pool_ids(&pooler, (const uint32_t *)ids.buf + start, end - start,
                                                  (float *)call.vectors.buf + i * call.table.width);
        }
        relock(&unlocked);
        end_call(&call);
    }
    PyBuffer_Release(&ids);
    PyBuffer_Release(&bounds);
    return ok ? Py_NewRef(Py_None) : pooling_failure(&pooler);
}

static PyObject *encode_and_pool(PyObject *module, PyObject *args) {
    const Part whole_text = {FIRST_TEXT, 0};
    PyObject *table, *texts, *vectors;
    Queue *queue;
    Pretokenizer *pretokenizer;
    Py_ssize_t limit;
    int keep_last;
    Call call = {0};
    if (!PyArg_ParseTuple(args, "O!O&O&O!npO", &PyTuple_Type, &table, to_queue, &queue, to_pretokenizer,
                          &pretokenizer, &PyTuple_Type, &texts, &limit, &keep_last, &vectors))
        return NULL;
    size_t count = (size_t)PyTuple_Size(texts);
    if (!begin_call(&call, table, vectors, count)) return NULL;
    const RowOptions options = {.text_count = 1,
                                .parts = &whole_text,
                                .part_count = 1,
                                .limit = (size_t)limit,
                                .keep_last = keep_last};
    Pooler pooler = {.table = &call.table};
    Ints refused = {0};
    Utf8 *utf8 = calloc(count + 1, sizeof *utf8);
    bool ok = utf8 != NULL;
    for (size_t i = 0; ok && i < count; i++) ok = to_utf8(PyTuple_GetItem(texts, (Py_ssize_t)i), &utf8[i]);
    if (ok) {
        Unlocked unlocked = unlock(true);
        pooler.watch = &unlocked.watch;
        ok = pool_texts(&pooler, queue, pretokenizer, &options, utf8, count, call.vectors.buf, &refused);
        relock(&unlocked);
    }
    PyObject *result = ok ? bytes_of(refused.data, refused.size, sizeof(uint32_t)) : pooling_failure(&pooler);
    free(refused.data);
    free(utf8);
    end_call(&call);
    return result;
}

PyMethodDef POOL_FUNCTIONS[] = {
    {"pool_flat", pool_flat, METH_VARARGS, NULL},
    {"encode_and_pool", encode_and_pool, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
