import ipaddress
import re
import shutil
import subprocess

import pytest

from tests.support.gateway import CLI_COMMAND

TRACED_CALLS = "bind,connect,sendto,sendmsg,sendmmsg"
NAMESPACE_COMMAND = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "--"]


@pytest.mark.slow
def test_demo_uses_loopback_only(tmp_path):
    """The network namespace has only loopback, so a violation shows in the trace but reaches no other host."""
    if (
        not all(map(shutil.which, ("unshare", "ip", "strace")))
        or subprocess.run([*NAMESPACE_COMMAND, "true"]).returncode
    ):
        pytest.skip("needs strace, ip, and permission to create a network namespace")
    trace_path = tmp_path / "trace"
    strace_command = [
        "strace",
        "--follow-forks",
        "--seccomp-bpf",
        "-qq",
        "-s0",
        f"--trace={TRACED_CALLS}",
        "--output",
        trace_path,
    ]
    # strace exits only after every traced process, so this also shows that none is left running.
    result = subprocess.run(
        [*NAMESPACE_COMMAND, *strace_command, *CLI_COMMAND, "demo", "--once", "--size=2"],
        capture_output=True,
        timeout=400,
    )
    assert result.returncode == 0, result.stderr
    assert b"SIM01" in result.stdout
    calls = re.findall(
        r'(\w+)\(.*sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"(.+?)"', trace_path.read_text()
    )
    assert {"bind", "connect"} <= {call for call, _, _ in calls}
    assert not {(call, port, host) for call, port, host in calls if port == "53" or not is_loopback(host)}


def is_loopback(host):
    return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
