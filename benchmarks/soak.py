"""Inject random faults into a cluster of four Ray nodes, Redis and two gateways, under continuous ingest and queries.

A weather run and a salting run precede each fault. At the end, a webhook must have received every alert transition.
This needs redis-server and permission to create namespaces. The exit status is 1 if an invariant was violated.
"""

import json
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import Any

from support.harness import FAULT_INJECTION_COMMAND, REPOSITORY_ROOT
from support.measurement import create_parser, print_markdown_table

type FaultResult = dict[str, Any]

FIRST_FAULT = "training_task"  # so that the other faults occur with a trained model
FAULT_WEIGHTS = {
    "actor": 36,
    "coordinator": 14,
    "redis": 14,
    "undo": 7,
    "archiving": 5,
    "full_disk": 6,
    "frozen_actor": 4,
    "gateway": 4,
    "training_task": 3,
    "node": 3,
    "head": 2,
    "upgrade": 2,  # with a migration
}


def inject_faults(faults: Sequence[str], seed: int) -> tuple[list[FaultResult], int]:
    """Run the fault-injection harness, and return its result for each fault and its exit status."""
    results = []
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:  # Ray's socket paths have a length limit
        command = [*FAULT_INJECTION_COMMAND, directory, str(seed), *faults]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=REPOSITORY_ROOT) as process:
            for result in map(json.loads, process.stdout):
                results.append(result)
                print(f"{len(results)} of {len(faults)}: {result}", file=sys.stderr)
    return results, process.returncode


def print_recovery_times(results: Sequence[FaultResult]) -> None:
    times_by_fault = defaultdict(list)
    for result in results:
        times_by_fault[result["fault"]].append(result["recovered_s"])
    print_markdown_table(
        ("Fault", "Count", "Median recovery, s", "Maximum, s"),
        (
            (fault, str(len(times_s)), f"{median(times_s):.1f}", f"{max(times_s):.1f}")
            for fault, times_s in times_by_fault.items()
        ),
    )


def count_violations(results: Sequence[FaultResult]) -> dict[str, int]:
    return {
        "failed queries": sum(len(result["failed_queries"]) for result in results),
        "stale forecasts served as fresh": sum(result["shown_stale"] for result in results),
        "lost readings, weather runs or salting runs": max((result["lost"] for result in results), default=0),
        "mismatches with the reference forecasts": sum(not result["same_forecasts"] for result in results),
        "mismatches with the reference sections": sum(not result["same_sections"] for result in results),
        "checks that found a forecast without weather": sum(not result["weather_used"] for result in results),
        "checks that found a secret in a log": sum(result["secret_logged"] for result in results),
    }


def main() -> int:
    parser = create_parser(__doc__)
    parser.add_argument("--faults", type=int, default=100, help="the fault count (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    faults = [FIRST_FAULT, *rng.choices(list(FAULT_WEIGHTS), list(FAULT_WEIGHTS.values()), k=arguments.faults - 1)]
    results, exit_status = inject_faults(faults, arguments.seed)
    print_recovery_times(results)
    traffic = {
        "queries": sum(result["queries"] for result in results),
        "acknowledged readings": sum(result["acknowledged"] for result in results),
        "notifications": max((result["notifications"] for result in results), default=0),
    }
    violations = count_violations(results)
    print(", ".join(f"{count:,} {label}" for label, count in (traffic | violations).items()))
    return int(bool(exit_status or any(violations.values())))


if __name__ == "__main__":
    sys.exit(main())
