#include "python/binding.h"

PyMethodDef POOL_FUNCTIONS[] = {{NULL, NULL, 0, NULL}};
