#include "python/binding.h"

PyMethodDef CHUNK_FUNCTIONS[] = {{NULL, NULL, 0, NULL}};
