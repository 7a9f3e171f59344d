/* gcc 12's ThreadSanitizer does not know sem_clockwait, on which Python builds a lock's timed wait. */
#include <Python.h>
#include <sanitizer/tsan_interface.h>

PyLockStatus __real_PyThread_acquire_lock_timed(PyThread_type_lock lock, PY_TIMEOUT_T wait,
                                                int interruptible);

PyLockStatus __wrap_PyThread_acquire_lock_timed(PyThread_type_lock lock, PY_TIMEOUT_T wait,
                                                int interruptible) {
    PyLockStatus status = __real_PyThread_acquire_lock_timed(lock, wait, interruptible);
    if (status == PY_LOCK_ACQUIRED) __tsan_acquire(lock);
    return status;
}
