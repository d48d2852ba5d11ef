"""Signal handling, in child processes that send the signal to themselves at an exact point."""

import signal
import subprocess
import sys
from textwrap import dedent

import pytest

PREAMBLE = """
import os, signal, sys, threading
from roadice import interrupts
from roadice.interrupts import CleanupStack
interrupts.install_signal_handlers()
def send_signal():
    signal.raise_signal(int(sys.argv[1]))
"""

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])]


def run_script(source, signal_number):
    command = [sys.executable, "-u", "-c", PREAMBLE + dedent(source), str(int(signal_number))]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_a_signal_during_cleanup_is_raised_after_the_outermost_stack(signal_number):
    source = """
        def close_inner():
            with CleanupStack() as inner:
                inner.callback(lambda: (send_signal(), print("inner")))
            print("outer")
        with CleanupStack() as stack:
            stack.callback(close_inner)
        print("unreachable")
    """
    result = run_script(source, signal_number)
    assert result.stdout.split() == ["inner", "outer"]
    assert result.stderr.endswith("KeyboardInterrupt\n")


def test_a_deferred_signal_does_not_replace_an_error(signal_number):
    source = """
        with CleanupStack() as stack:
            stack.callback(send_signal)
            raise ValueError("original error")
    """
    assert run_script(source, signal_number).stderr.endswith("ValueError: original error\n")


def test_only_the_first_signal_interrupts(signal_number):
    source = """
        try:
            with CleanupStack():
                send_signal()
        except KeyboardInterrupt:
            send_signal()
            print("interrupted once")
    """
    result = run_script(source, signal_number)
    assert (result.returncode, result.stdout) == (0, "interrupted once\n")


def test_blocked_cleanup_ends_at_the_shutdown_timeout(signal_number):
    source = """
        interrupts.SHUTDOWN_TIMEOUT_S = 0.1
        def block_indefinitely():
            send_signal()
            threading.Event().wait()
        with CleanupStack() as stack:
            stack.callback(block_indefinitely)
    """
    result = run_script(source, signal_number)
    assert result.returncode == 1
    assert "Timeout" in result.stderr


def test_waiting_ends_when_another_thread_receives_the_signal(signal_number):
    source = """
        try:
            threading.Timer(0.1, send_signal).start()
            interrupts.wait_for_interrupt()
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_script(source, signal_number).stdout == "interrupted\n"
