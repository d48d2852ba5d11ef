import shutil
import subprocess
import sys

import pytest

from roadice.cluster.ray_environment import create_temp_directory
from tests.k8s.manifests import ROOT, find_tool

# With only loopback, the manifests' own ports are free and nothing can reach out. Every process ends with the first.
ISOLATED = ["unshare", "--net", "--map-root-user", "--pid", "--mount-proc", "--fork", "--kill-child"]
ISOLATED += ["sh", "-c", 'ip link set lo up && "$@"', "--"]


@pytest.mark.slow
def test_pod_commands_start_a_working_fleet():
    for name in ("kustomize", "redis-server", "ip", "unshare"):
        find_tool(name)
    if subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("needs the right to make namespaces")
    root = create_temp_directory()
    try:
        command = [*ISOLATED, sys.executable, "-m", "tests.k8s.deployment_simulation", root]
        process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900)
        logs = [f"--- {log.name}\n{log.read_text()[-4000:]}" for log in root.glob("*.log")]
        assert process.returncode == 0, "\n".join([*logs, process.stderr])
    finally:
        shutil.rmtree(root)
