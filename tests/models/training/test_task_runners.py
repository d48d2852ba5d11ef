import subprocess
import sys

import psutil
import pytest

from tests.support.gateway import wait_until

pytestmark = pytest.mark.slow

SUM_SCRIPT = """
import operator, sys
from roadice.models.training.task_runners import ProcessRunner
with ProcessRunner(2) as runner:
    print(runner.map(operator.add, 10, range(3), "sums"), flush=True)
    sys.stdin.read()
"""

THREAD_COUNT_SCRIPT = """
from roadice.models.training.task_runners import ProcessRunner

def get_blas_thread_counts(shared, item):
    import numpy, threadpoolctl
    return {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}

if __name__ == "__main__":
    with ProcessRunner(1) as runner:
        print(runner.map(get_blas_thread_counts, None, [None], "threads"))
"""


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("kill_parent", [False, True])
def test_workers_exit_with_their_parent(kill_parent):
    with psutil.Popen([sys.executable, "-c", SUM_SCRIPT], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"[10, 11, 12]\n"
        children = parent.children()
        assert children
        if kill_parent:
            parent.kill()
    wait_until(lambda: all(map(has_exited, children)))


def test_worker_has_one_blas_thread(tmp_path):
    script_path = tmp_path / "count_threads.py"
    script_path.write_text(THREAD_COUNT_SCRIPT)
    assert subprocess.check_output([sys.executable, script_path], text=True) == "[{1}]\n"
