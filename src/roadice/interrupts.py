"""SIGINT and SIGTERM in a command: one `KeyboardInterrupt`, never during cleanup, and a bounded time to exit."""

import faulthandler
import signal
import threading
import time
from contextlib import ExitStack
from types import FrameType, TracebackType
from typing import NoReturn

SHUTDOWN_TIMEOUT_S = 25  # under the 30 s after which Kubernetes sends SIGKILL by default
_POLL_INTERVAL_S = 0.5
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_STDERR_FD = 2


class _CleanupState(threading.local):
    """Thread-local, because signal handlers run in the main thread and interrupt no other."""

    depth = 0
    interrupt_pending = False


_cleanup = _CleanupState()


class CleanupStack(ExitStack):
    """An `ExitStack` that defers SIGINT and SIGTERM while it unwinds, once `install_signal_handlers` has run.

    The outermost stack raises the deferred `KeyboardInterrupt`, unless another exception is already propagating.
    """

    def __exit__(
        self, exc_type: type[BaseException] | None, exc: BaseException | None, traceback: TracebackType | None
    ) -> bool | None:
        _cleanup.depth += 1
        try:
            suppressed = super().__exit__(exc_type, exc, traceback)
        finally:
            _cleanup.depth -= 1
        if _cleanup.interrupt_pending and not _cleanup.depth and (exc is None or suppressed):
            _cleanup.interrupt_pending = False
            raise KeyboardInterrupt
        return suppressed


def install_signal_handlers() -> None:
    """Make the first SIGINT or SIGTERM raise `KeyboardInterrupt`, and ignore later ones.

    A process that still runs `SHUTDOWN_TIMEOUT_S` after the first prints its threads' stacks and exits with status 1.
    """
    for signal_number in _SIGNALS:
        signal.signal(signal_number, _handle_signal)


def wait_for_interrupt() -> NoReturn:
    """Block until `KeyboardInterrupt`. `signal.pause` would miss a signal that is delivered to another thread."""
    while True:
        time.sleep(_POLL_INTERVAL_S)


def _handle_signal(_signal_number: int, _frame: FrameType | None) -> None:
    for signal_number in _SIGNALS:
        signal.signal(signal_number, lambda *_: None)  # child processes would inherit SIG_IGN
    # This watchdog is a native thread, so it also fires if the GIL is never released.
    faulthandler.dump_traceback_later(SHUTDOWN_TIMEOUT_S, exit=True, file=_STDERR_FD)
    if _cleanup.depth:
        _cleanup.interrupt_pending = True
    else:
        raise KeyboardInterrupt
