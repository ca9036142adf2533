"""Running independent tasks serially, on threads, or on a cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from itertools import chain
from threading import Event
lazy from concurrent.futures import Future, ThreadPoolExecutor

from dmnlang.parallel.context import (
    POLL_SECONDS,
    TaskObserver,
    get_scheduler_address,
    get_thread_count,
    run_task,
)
from dmnlang.progress import get_observer
lazy from dmnlang.parallel.cluster import open_remote_pool


class _Executor:
    """Threads that start with the first task."""

    def __init__(self) -> None:
        self.thread_count = get_thread_count()
        self._pool: ThreadPoolExecutor | None = None

    def submit_task[Result](self, task: Callable[[], Result]) -> Future[Result]:
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self.thread_count, thread_name_prefix="dmnlang")
        return self._pool.submit(task)

    def close(self) -> None:
        """Cancel the pending tasks, without waiting for the running ones."""
        if self._pool is not None:
            self._pool.shutdown(wait=False, cancel_futures=True)


_shared_executor: ContextVar[_Executor | None] = ContextVar("shared_executor", default=None)


def _open_executor() -> AbstractContextManager[_Executor]:
    executor = _shared_executor.get()
    return nullcontext(executor) if executor and executor.thread_count == get_thread_count() else closing(_Executor())


@contextmanager
def reuse_threads() -> Iterator[None]:
    """Let the enclosed task pools share one set of threads, since starting threads can take longer than a task."""
    with _open_executor() as executor, _shared_executor.set(executor):
        yield


def _map_on_threads[Item, Result](
    executor: _Executor, run: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    if executor.thread_count == 1:
        return map(run, items)
    local_count = int(len(items) <= executor.thread_count)  # If no task has to wait, the calling thread takes one.
    futures = deque(executor.submit_task(partial(run, item)) for item in items[local_count:])
    return chain(map(run, items[:local_count]), _iterate_results(futures))


def _iterate_results[Result](futures: deque[Future[Result]]) -> Iterator[Result]:
    while futures:
        while not futures[0].done():
            with suppress(TimeoutError):
                futures[0].exception(POLL_SECONDS)
        yield futures.popleft().result()


@contextmanager
def open_task_pool[Shared, Item, Result](
    task: Callable[[Shared, Item], Result], shared: Shared, *, remote: bool = False
) -> Iterator[Callable[[Sequence[Item]], Iterator[Result]]]:
    """Yield a function that maps `task(shared, item)` over items, and gives the results in their order.

    It may be called many times. With `remote`, the tasks may go to a cluster, so `task`, `shared`, the items
    and the results must pickle, and a task may run twice. Leaving the block cancels unfinished tasks.
    The caller reports progress as results arrive: a task's own reports are only cancellation points.

    >>> with open_task_pool(pow, 2) as powers:
    ...     list(powers([1, 2, 3]))
    [2, 4, 8]
    """
    if remote and (address := get_scheduler_address()):
        with open_remote_pool(address, task, shared) as run:
            yield run
        return
    closed = Event()
    run_item = partial(run_task, task, shared, observer=TaskObserver(closed.is_set, get_observer()))
    with _open_executor() as executor:
        try:
            yield partial(_map_on_threads, executor, run_item)
        finally:
            closed.set()
