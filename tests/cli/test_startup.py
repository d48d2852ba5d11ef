import subprocess
import sys

import pytest


@pytest.mark.slow
def test_import_command_loads_no_pandas(tmp_path):
    (path := tmp_path / "A01.csv").write_text("time,road temp C\n2024-01-14 10:00,-1\n")
    arguments = ["import", path, "--timezone", "Europe/Vilnius", "--data-dir", tmp_path / "store"]
    command = [sys.executable, "-X", "importtime", "-m", "roadice", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Stored 1 readings" in result.stdout
    assert "pandas.core" not in result.stderr
