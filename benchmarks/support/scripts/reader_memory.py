"""Read one file, and print its row count and the peak resident memory in KiB. Arguments: FILE MAPPING."""

import re
import sys
from pathlib import Path

from roadice.feeds.reader.file_reader import read_files
from roadice.feeds.schema.mapping import load_mapping

if __name__ == "__main__":
    path, mapping = sys.argv[1:]
    row_count = sum(batch.report.row_count for batch in read_files([path], load_mapping(mapping)))
    # VmHWM, because ru_maxrss includes the parent's memory at the time of the fork.
    print(row_count, *re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text()))
