"""How `make` finds Python 3.14, on a PATH whose `python3` has another version."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

ROOT = Path(__file__).resolve().parents[1]
PYTHON = Path(sys.executable).resolve()
MAKE = shutil.which("make")
FAILING_SHIM = "echo 'pyenv: python3.14: command not found' >&2; exit 127"
OTHER_VERSION = f'exec {PYTHON} -c "import sys; sys.version_info = (3, 15, 0); $2"'

pytestmark = pytest.mark.slow


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def checkout(tmp_path):
    for name in ("Makefile", ".python-version", "pyproject.toml", "requirements.lock"):
        shutil.copy(ROOT / name, tmp_path)
    write_script(tmp_path / "shims/python3", OTHER_VERSION)
    write_script(tmp_path / "shims/python3.14", FAILING_SHIM)
    (tmp_path / "bin").mkdir()
    return tmp_path


def run_make(checkout, *arguments):
    environment = {"PATH": f"{checkout}/shims:{checkout}/bin", "HOME": checkout, "UV_PYTHON_DOWNLOADS": "never"}
    return subprocess.run(
        [MAKE, *arguments], cwd=checkout, env=environment, capture_output=True, text=True, timeout=120
    )


def assert_creates_venv(checkout, *arguments):
    result = run_make(checkout, "create-venv", *arguments)
    assert result.returncode == 0, result.stderr
    assert (checkout / ".venv/bin/python").resolve() == PYTHON
    assert (checkout / ".venv/bin/pip").exists()


def write_installed_venv(checkout, python_script):
    write_script(checkout / ".venv/bin/python", python_script)
    (checkout / ".venv/bin/pip").touch(0o755)
    (checkout / ".venv/installed").touch()


def test_a_failing_shim_does_not_shadow_a_working_interpreter(checkout):
    (checkout / "bin/python3.14").symlink_to(PYTHON)
    assert_creates_venv(checkout)
    assert "python -m pip install" in run_make(checkout, "--dry-run", "install").stdout


def test_uv_supplies_the_interpreter_and_installs(checkout):
    (checkout / "bin/uv").symlink_to(find_uv_bin())
    (checkout / "bin/python").symlink_to(PYTHON)  # a name that only uv tries
    assert_creates_venv(checkout)
    assert "uv pip install" in run_make(checkout, "--dry-run", "install").stdout


@pytest.mark.parametrize("has_uv", [False, True])
@pytest.mark.parametrize("target", ["demo", "test"])
def test_without_an_interpreter_make_says_how_to_get_one_and_keeps_the_venv(checkout, target, has_uv):
    write_installed_venv(checkout, OTHER_VERSION)
    if has_uv:
        (checkout / "bin/uv").symlink_to(find_uv_bin())
    result = run_make(checkout, target)
    assert result.returncode == 2
    assert "roadice needs Python 3.14" in result.stderr
    assert (checkout / ".venv/installed").exists()


@pytest.mark.parametrize("python_script", [OTHER_VERSION, FAILING_SHIM], ids=["other-version", "broken"])
def test_a_stale_venv_is_replaced(checkout, python_script):
    write_installed_venv(checkout, python_script)
    assert "-m venv --clear" in run_make(checkout, "--dry-run", "demo").stdout
    assert_creates_venv(checkout, f"PYTHON={PYTHON}")
    assert not (checkout / ".venv/installed").exists()


def test_a_current_venv_is_reused(checkout):
    write_installed_venv(checkout, f'exec {PYTHON} "$@"')
    assert run_make(checkout, "--dry-run", "demo").stdout == ".venv/bin/roadice demo\n"
