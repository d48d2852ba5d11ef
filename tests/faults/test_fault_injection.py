"""Each fault once, in one cluster. benchmarks/soak.py injects many more."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.faults.fault_injection import INJECTORS
from tests.support.ray_nodes import ISOLATION_COMMAND

pytestmark = pytest.mark.slow

FAULTS = list(INJECTORS)


@pytest.fixture(scope="module")
def fault_injection_run():
    if (
        not all(map(shutil.which, ("unshare", "ip", "redis-server")))
        or subprocess.run([*ISOLATION_COMMAND, "true"]).returncode
    ):
        pytest.skip("needs redis-server, ip, and permission to create namespaces")
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:  # short enough for Ray's sockets
        command = [*ISOLATION_COMMAND, sys.executable, "-m", "tests.faults.fault_injection", directory, "0", *FAULTS]
        result = subprocess.run(command, capture_output=True, text=True, timeout=1200, cwd=Path(__file__).parents[2])
        result.stderr += "".join(path.read_text()[-3000:] for path in Path(directory).glob("gateway*.log"))
    return result


@pytest.mark.parametrize("fault", FAULTS)
def test_fault_loses_no_data_and_changes_no_forecast(fault_injection_run, fault):
    outcomes = {outcome["fault"]: outcome for outcome in map(json.loads, fault_injection_run.stdout.splitlines())}
    assert fault in outcomes, fault_injection_run.stderr
    expected = {"failed_queries": [], "shown_stale": 0, "lost": 0, "same_forecasts": True, "secret_logged": False}
    expected |= {"same_sections": True, "weather_used": True}
    assert {key: outcomes[fault][key] for key in expected} == expected


def test_run_had_traffic_and_passed_the_total_outage_check(fault_injection_run):
    assert fault_injection_run.returncode == 0, fault_injection_run.stderr
    outcomes = list(map(json.loads, fault_injection_run.stdout.splitlines()))
    assert min(sum(outcome[key] for outcome in outcomes) for key in ("queries", "acknowledged")) > len(FAULTS)
    assert outcomes[-1]["notifications"] > 0
