import threading

import pytest

from hf_ext.core.base.threads import map_in_threads, thread_count


def test_jobs_run_side_by_side_and_results_keep_their_order():
    both_running = threading.Barrier(2, timeout=60)

    def work(job):
        both_running.wait()
        return job * 2

    assert map_in_threads(work, range(50), 2) == list(range(0, 100, 2))


def test_an_error_in_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        map_in_threads(lambda job: 1 / (job - 30), range(50), 3)


def test_the_librarys_switch_turns_threads_off(monkeypatch):
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    assert thread_count() == 1
