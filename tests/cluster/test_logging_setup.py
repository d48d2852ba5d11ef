import json
import logging
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

WORKER_SCRIPT = """
import logging
from roadice.cluster.logging_setup import start_worker_logging
start_worker_logging("station 秦岭")
log = logging.getLogger("roadice.actors.station.baseline_runner")
log.info("100% of\\ntwo lines")
try:
    1 / 0
except ZeroDivisionError:
    log.exception("station %s failed", "秦岭", extra={"station": "秦岭"})
"""
GATEWAY_SCRIPT = """
import sys
from roadice.cluster.logging_setup import forward_log_line, start_logging
start_logging(int(sys.argv[1]), sys.argv[2])
for line in sys.stdin:
    forward_log_line(line)
"""


def capture_log(script, *arguments, lines=()):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, input="\n".join(lines), capture_output=True, text=True, check=True).stderr


@pytest.fixture(scope="module")
def worker_lines():
    return capture_log(WORKER_SCRIPT).splitlines()


@pytest.fixture
def ray_output_lines(worker_lines):
    return [f"\x1b[36m(StationActor pid=7, ip=10.0.0.1)\x1b[0m {line}" for line in worker_lines]


def test_worker_writes_one_json_object_per_record(worker_lines):
    info_record, error_record = map(json.loads, worker_lines)
    assert info_record.keys() == {"time", "level", "logger", "message", "pid", "worker"}
    assert (info_record["level"], info_record["message"], info_record["worker"]) == (
        "INFO",
        "100% of\ntwo lines",
        "station 秦岭",
    )
    assert info_record["time"].endswith("+00:00")
    assert error_record["station"] == "秦岭"
    assert error_record["traceback"].endswith("ZeroDivisionError: division by zero")


def test_gateway_forwards_json_records_unchanged(worker_lines, ray_output_lines):
    gateway_lines = capture_log(GATEWAY_SCRIPT, logging.INFO, "json", lines=ray_output_lines).splitlines()
    assert list(map(json.loads, gateway_lines)) == list(map(json.loads, worker_lines))


def test_forwarded_text_record_keeps_its_level_and_traceback(ray_output_lines):
    first, second, *_, last = capture_log(
        GATEWAY_SCRIPT, logging.WARNING, "text", lines=[*ray_output_lines, "a line from Ray"]
    ).splitlines()
    assert first.endswith(" ERROR station 秦岭 failed")
    assert (second, last) == ("Traceback (most recent call last):", "ZeroDivisionError: division by zero")


def test_non_json_line_is_logged_as_a_message():
    lines = ["(raylet) 5% is left", "{not json}", '{"message": "no level"}', '(a pid=1) {"level": []}']
    records = map(json.loads, capture_log(GATEWAY_SCRIPT, logging.INFO, "json", lines=["", *lines]).splitlines())
    assert [(record["logger"], record["message"]) for record in records] == [("roadice.ray", line) for line in lines]
