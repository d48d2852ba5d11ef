"""The interface through which training runs its parallel steps, and its implementations that need no Ray cluster."""

import multiprocessing
import os
import pickle
import signal
import tempfile
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Protocol, Self

import numpy  # noqa: F401  # threadpool_limits affects only a BLAS library that is already loaded
from threadpoolctl import threadpool_limits

_DEFAULT_MAX_WORKERS = 8


class TaskRunner(Protocol):
    """Runs independent tasks, up to `worker_count` at a time."""

    worker_count: int

    def map[Shared, Item, Result](
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item], label: str
    ) -> list[Result]:
        """Call `function(shared, item)` for each item, with one core for each call.

        Parameters
        ----------
        function : callable
            A picklable function that does not modify `shared`.
        shared : object
            The data that all tasks need.
        items : iterable
            One argument for each task.
        label : str
            The name of this step in progress reports.

        Returns
        -------
        list
            The results, in the order of `items`.
        """
        ...


class SerialRunner:
    """A TaskRunner that runs every task in the calling process."""

    worker_count = 1

    def map[Shared, Item, Result](
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item], label: str
    ) -> list[Result]:
        """Run the tasks sequentially. The parameters and the result are those of `TaskRunner.map`."""
        return [function(shared, item) for item in items]


class ProcessRunner:
    """A TaskRunner on a local process pool. Use it as a context manager, which terminates the workers on exit.

    Parameters
    ----------
    worker_count : int, optional
        The number of processes. By default one for each usable CPU, up to 8.
    """

    def __init__(self, worker_count: int | None = None) -> None:
        self.worker_count = worker_count or min(os.process_cpu_count() or 1, _DEFAULT_MAX_WORKERS)
        # The default start method, forkserver, leaves a server process that outlives the pool.
        self._pool = ProcessPoolExecutor(self.worker_count, multiprocessing.get_context("spawn"), _initialise_worker)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.terminate_workers()

    def map[Shared, Item, Result](
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item], label: str
    ) -> list[Result]:
        """Run the tasks in the pool. The parameters and the result are those of `TaskRunner.map`."""
        # Writing `shared` once to a private file is several times faster than piping it to each task.
        with tempfile.TemporaryDirectory(prefix="roadice-") as directory:
            shared_path = Path(directory, "shared")
            with shared_path.open("wb") as file:
                pickle.dump(shared, file, pickle.HIGHEST_PROTOCOL)
            return list(self._pool.map(partial(_run_task, function, shared_path), items))


def _initialise_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    threadpool_limits(1)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Exit when the parent does. A worker whose parent was killed would otherwise wait for a task indefinitely."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _run_task[Shared, Item, Result](
    function: Callable[[Shared, Item], Result], shared_path: Path, item: Item
) -> Result:
    with shared_path.open("rb") as file:
        return function(pickle.load(file), item)
