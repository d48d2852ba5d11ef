"""The process helpers and the fault-injection harness of tests/. No other benchmark module imports tests/."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(REPOSITORY_ROOT))

from tests.actors.fake_runtime import FakeRuntime  # noqa: E402
from tests.support.gateway import run_cli, wait_until  # noqa: E402
from tests.support.ray_nodes import ISOLATION_COMMAND, ManagedProcess  # noqa: E402
from tests.support.redis_server import RedisServer  # noqa: E402

__all__ = ["ISOLATION_COMMAND", "FakeRuntime", "RedisServer", "run_cli", "wait_until"]

SCRIPT_DIRECTORY = Path(__file__).resolve().with_name("scripts")
FAULT_INJECTION_COMMAND = [*ISOLATION_COMMAND, sys.executable, "-m", "tests.faults.fault_injection"]


@contextmanager
def run_script(
    name: str,
    *arguments: object,
    log_directory: Path,
    environment: Mapping[str, str] = os.environ,
    python: str = sys.executable,
) -> Iterator[str]:
    """Run a script of SCRIPT_DIRECTORY until the context exits, and yield the message that it writes when ready.

    The script's last argument is the file descriptor for that message.
    """
    command = [python, str(SCRIPT_DIRECTORY / f"{name}.py"), *map(str, arguments)]
    process = ManagedProcess(command, dict(environment), log_directory / f"{name}.log").start()
    try:
        yield process.wait_until_ready()
    finally:
        process.kill()
