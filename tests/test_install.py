"""The package as installed from a wheel or a git URL, outside the checkout."""

import ast
import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())

pytestmark = pytest.mark.slow


def run_command(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def parse_distribution_names(requirements):
    """Return the normalised name in each requirement specifier."""
    return {re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower() for requirement in requirements}


def list_git_files(repository, *arguments):
    return run_command("git", "ls-files", "-z", *arguments, cwd=repository).split("\0")[:-1]


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A git repository with the current files of the checkout."""
    directory = tmp_path_factory.mktemp("clone")
    for name in list_git_files(ROOT, "--cached", "--others", "--exclude-standard"):
        if (ROOT / name).exists():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, directory / name, follow_symlinks=False)
    for arguments in (["init"], ["add", "."], ["commit", "--no-verify", "--no-gpg-sign", "-m", "test"]):
        run_command("git", "-c", "user.name=test", "-c", "user.email=test@example.org", *arguments, cwd=directory)
    return directory


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    """Built from the source distribution, as a release would be."""
    directory = tmp_path_factory.mktemp("dist")
    run_command(sys.executable, "-m", "build", "--no-isolation", "--outdir", directory, clone)
    return next(directory.glob("*.whl"))


def list_package_files(clone):
    """Return the path of each file of the package, by its name in a wheel."""
    package_directories = PROJECT["tool"]["setuptools"]["package-dir"]
    return {
        f"{package.replace('.', '/')}/{name.removeprefix(directory + '/')}": clone / name
        for package, directory in package_directories.items()
        for name in list_git_files(clone, directory)
        if not (clone / name).is_symlink()
    }


def test_the_wheel_contains_every_package_file(clone, wheel):
    wheel_files = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert wheel_files == list_package_files(clone).keys()


def test_every_import_is_declared_and_locked(clone):
    declared = parse_distribution_names(PROJECT["project"]["dependencies"])
    providers = importlib.metadata.packages_distributions()
    imported = {
        (node.module if isinstance(node, ast.ImportFrom) else alias.name).partition(".")[0]
        for path in list_package_files(clone).values()
        if path.suffix == ".py"
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    third_party = imported - sys.stdlib_module_names - {"roadice"}
    assert not {name for name in third_party if not declared & parse_distribution_names(providers[name])}
    pins = [line for line in (ROOT / "requirements.lock").read_text().splitlines() if not line.startswith("#")]
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", pin) for pin in pins)
    development = parse_distribution_names(PROJECT["project"]["optional-dependencies"]["dev"])
    assert declared | development <= parse_distribution_names(pins)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_without_external_programs(source, clone, wheel, tmp_path):
    """The new environment sees this one's dependencies, but not its editable roadice, whose .pth file is not read."""
    environment = tmp_path / "env"
    venv.create(environment)
    [site_packages] = environment.glob("lib/*/site-packages")
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    target = wheel if source == "wheel" else f"git+{clone.as_uri()}"
    python, roadice = environment / "bin/python", environment / "bin/roadice"
    run_command(python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", target)
    isolated_options = {"cwd": tmp_path, "env": {"PATH": str(environment / "bin"), "HOME": str(tmp_path)}}
    module_path = run_command(python, "-c", "import roadice.models as m; print(m.__file__)", **isolated_options)
    assert module_path.startswith(str(site_packages))
    network = json.loads(run_command(roadice, "demo", "--once", "--size", 2, "--json", **isolated_options))
    assert [risk["model_version"] for risk in network["stations"]] == [1, 1]
    assert [path.name for path in tmp_path.iterdir()] == ["env"]
