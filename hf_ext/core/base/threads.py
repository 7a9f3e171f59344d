"""Running the C core on several cores. Threads last for one call, so a fork never inherits one."""

import os
import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

MOST_THREADS = 6  # as in encode/batch.h; each needs a word cache of its own


def thread_count() -> int:
    """The usable cores, or 1 where TOKENIZERS_PARALLELISM=false asks the `tokenizers` library for that."""
    if os.environ.get("TOKENIZERS_PARALLELISM", "").lower() in ("0", "false", "no", "off"):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_THREADS)


def map_in_threads(work: Callable[[Job], Result], jobs: Iterable[Job], threads: int) -> list[Result]:
    """`[work(job) for job in jobs]`, shared between this thread and `threads - 1` others.

    An executor would leave the calling thread idle and wake it for every result.
    """
    numbered = enumerate(jobs)
    results: dict[int, Result] = {}
    errors: list[BaseException] = []
    taking = threading.Lock()

    def run() -> None:
        try:
            while not errors:
                with taking:
                    item = next(numbered, None)
                if item is None:
                    return
                results[item[0]] = work(item[1])
        except BaseException as error:
            errors.append(error)

    others = [threading.Thread(target=run, daemon=True) for _ in range(threads - 1)]
    for thread in others:
        thread.start()
    run()
    for thread in others:
        thread.join()
    if errors:
        raise errors[0]
    return [results[number] for number in range(len(results))]
