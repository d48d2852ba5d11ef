"""The lock that serialises the writers of one SQLite file, across threads and processes.

SQLite before 3.51.3 (3.50.7, 3.44.6) can lose commits or corrupt the file when one connection checkpoints while another
writes: https://sqlite.org/wal.html#the_wal_reset_bug. An automatic checkpoint runs within COMMIT, but after SQLite has
released its own write lock. This lock is held until COMMIT returns, so the two never overlap on any version.
"""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from roadice.errors import UnavailableError

LOCK_TIMEOUT_S = 30
MIN_RETRY_DELAY_S, MAX_RETRY_DELAY_S = 0.0002, 0.01


@contextmanager
def hold_write_lock(database_path: Path) -> Iterator[None]:
    """Hold the lock within the context. Raise UnavailableError after waiting LOCK_TIMEOUT_S for it."""
    deadline, delay_s = time.monotonic() + LOCK_TIMEOUT_S, MIN_RETRY_DELAY_S
    # A separate file, since closing any descriptor of the database would release SQLite's POSIX locks on it.
    with Path(f"{database_path}-lock").open("ab", buffering=0) as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise UnavailableError(
                        f"the store at {database_path} has been locked by another writer for {LOCK_TIMEOUT_S} s"
                    ) from None
            time.sleep(delay_s)
            delay_s = min(2 * delay_s, MAX_RETRY_DELAY_S)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # a child that was forked meanwhile shares the descriptor
