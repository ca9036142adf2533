import threading

import pytest
from observers import NoteRecorder

from dmnlang.errors import DmnError
from dmnlang.parallel.context import get_thread_count, using
from dmnlang.parallel.tasks import open_task_pool, reuse_threads
from dmnlang.progress import get_observer, observed_by


def test_tasks_overlap_and_results_keep_their_order():
    second_done = threading.Event()

    def run_task(shared, item):
        if item == 0:
            assert second_done.wait(30)
        else:
            second_done.set()
        return shared + item

    with using(threads=2), open_task_pool(run_task, 10) as run:
        assert list(run(range(5))) == [10, 11, 12, 13, 14]
        assert list(run([7])) == [17]
        assert list(run([])) == []


@pytest.mark.parametrize("threads", [1, 3])
def test_tasks_within_tasks_are_serial_and_errors_propagate(threads):
    def run_task(_, item):
        if item == 2:
            raise DmnError("task failed")
        return get_thread_count()

    with using(threads=threads), open_task_pool(run_task, None) as run:
        assert list(run([0, 1])) == [1, 1]
        assert get_thread_count() == threads
        with pytest.raises(DmnError, match="task failed"):
            list(run(range(4)))


def test_exiting_the_pool_cancels_running_and_pending_tasks():
    started, stopped = [], threading.Semaphore(0)

    def run_task(_, item):
        started.append(item)
        if item == 0:
            return
        try:
            while not threading.Event().wait(0.001):
                get_observer().advance("waiting", 0, None)
        finally:
            stopped.release()

    with using(threads=2), open_task_pool(run_task, None) as run:
        next(run(range(50)))
        while len(started) < 3:
            threading.Event().wait(0.001)
    assert stopped.acquire(timeout=30) and stopped.acquire(timeout=30)
    assert sorted(started) == [0, 1, 2]


def test_a_note_from_many_tasks_is_forwarded_once():
    pool = open_task_pool(lambda text, _: get_observer().note(text), "slow")
    with observed_by(recorder := NoteRecorder()), using(threads=2), pool as run:
        list(run(range(6)))
    assert recorder.notes == ["slow"]


@pytest.mark.parametrize("settings", [{"threads": 0}, {"threads": 1.5}, {"threads": True}, {"scheduler": 8786}])
def test_invalid_settings_are_named(settings):
    with pytest.raises(DmnError) as caught, using(**settings):
        pass
    assert caught.value.subject in settings


def test_pools_share_their_threads_within_reuse_threads():
    barrier, threads = threading.Barrier(2), set()

    def run_task(_, item):
        barrier.wait(30)
        return threading.current_thread()

    with using(threads=2), reuse_threads():
        for _ in range(10):
            with open_task_pool(run_task, None) as run:
                threads.update(run([0, 1]))
    assert threading.current_thread() in threads and len(threads) <= 3
