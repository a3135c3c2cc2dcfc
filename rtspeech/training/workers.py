"""`map` on this machine's cores or on a Dask cluster, with results in order, so that sums are the same anywhere."""

import collections
import contextlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rtspeech.errors import RtspeechError

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

TASKS_A_WORKER = 3  # under way at once: enough to keep it busy, and few enough that results do not pile up
CONNECT_SECONDS = 10


def _in_order(submit: Callable[..., Any], n_workers: Callable[[], int]) -> Mapper:
    def mapper(task: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        waiting: collections.deque[Any] = collections.deque()
        most = TASKS_A_WORKER * max(n_workers(), 1)
        for item in items:
            waiting.append(submit(task, item))
            if len(waiting) >= most:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    return mapper


@contextlib.contextmanager
def local_workers(jobs: int) -> Iterator[Mapper]:
    """Threads, which share one copy of a model; kernels run without the GIL."""
    pool = ThreadPoolExecutor(jobs)
    try:
        yield _in_order(pool.submit, lambda: jobs) if jobs > 1 else map
    finally:
        pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def cluster_workers(address: str) -> Iterator[Mapper]:
    """The workers of a Dask scheduler. They need this release of rtspeech, and the same files at the same paths."""
    import distributed

    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RtspeechError(f"{address}: no Dask scheduler answers ({error})") from None

    def submit(task: Callable[[Any], Any], item: Any) -> Any:
        return client.submit(_Call(task, item), pure=False)

    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise RtspeechError(f"{address}: the Dask scheduler has no workers") from None
        try:
            yield _in_order(submit, lambda: sum(client.nthreads().values()))
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise RtspeechError(f"{address}: the cluster lost a task ({error})") from None


class _Call:
    """Hides an item from Dask, which would otherwise search it for tasks and rebuild its tuples."""

    def __init__(self, task: Callable[[Any], Any], item: Any) -> None:
        self._task, self._item = task, item

    def __call__(self) -> Any:
        return self._task(self._item)
