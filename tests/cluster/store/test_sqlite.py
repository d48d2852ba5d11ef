"""SQLite-specific behaviour. test_interface.py has the contract tests."""

import shutil
import subprocess
import sys

import pytest

from tests.support.ray_nodes import ISOLATION_COMMAND

FILL_DISK_SCRIPT = """
import itertools, subprocess, sys
from roadice.cluster.store.interface import Transaction
from roadice.cluster.store.factory import open_store
from roadice.errors import UnavailableError

directory = sys.argv[1]
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", directory], check=True)
store = open_store(f"sqlite://{directory}/roadice.db")
try:
    for commit_count in itertools.count():
        store.commit(Transaction(writes={(kind, str(commit_count)): bytes(9000) for kind in "ab"}))
except UnavailableError as error:
    assert "full" in str(error), error
assert len(store.get_changes("ab").records) == 2 * commit_count > 0
subprocess.run(["mount", "-t", "tmpfs", "-o", "remount,size=9m", "tmpfs", directory], check=True)
store.commit(Transaction(writes={("a", "later"): bytes(90000)}))
assert len(open_store(f"sqlite://{directory}/roadice.db").get_changes("ab").records) == 2 * commit_count + 1
"""


@pytest.mark.slow
def test_full_disk_refuses_whole_transactions_until_space_is_freed(tmp_path):
    if not all(map(shutil.which, ("unshare", "ip"))) or subprocess.run([*ISOLATION_COMMAND, "true"]).returncode:
        pytest.skip("needs ip, and permission to create namespaces")
    result = subprocess.run(
        [*ISOLATION_COMMAND, sys.executable, "-c", FILL_DISK_SCRIPT, tmp_path], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
