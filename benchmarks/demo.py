"""Measure the time from starting `roadice demo` to its first table."""

import subprocess
import sys

from support.measurement import create_parser, measure_duration_s


def run_demo() -> None:
    subprocess.run([sys.executable, "-m", "roadice", "demo", "--once"], stdout=subprocess.DEVNULL, check=True)


if __name__ == "__main__":
    create_parser(__doc__).parse_args()
    print(f"first table of the demo: {measure_duration_s(run_demo):.0f} s")
