"""The environment that keeps embedded Ray on loopback, without outside connections, and in one process group."""

import os
import site
import tempfile
from pathlib import Path

OBJECT_STORE_BYTES = 1 << 30  # Ray's default is 30% of memory; pages are allocated only when used
MAX_TEMP_PATH_BYTES = 36  # Ray adds 68 bytes to a socket path, whose limit is 107

RAY_BASE_ENV = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_DEDUP_LOGS": "0",  # it would merge the records of stations whose ids differ only in their digits
    # A pool of BLAS threads in each actor would cost memory, and each task is given one core.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}
# Embedded Ray has no dashboard, so these metrics and events would only cost CPU time in each idle actor.
_RAY_LOW_OVERHEAD_ENV = {
    "RAY_enable_metrics_collection": "0",
    "RAY_event_stats": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_io_context_event_loop_lag_collection_interval_ms": "-1",
    "RAY_report_worker_backlog_interval_ms": "10000",
    "RAY_LOG_MONITOR_MANY_FILES_THRESHOLD": "0",  # look for new log files twice a second, not ten times
}


def create_embedded_environment(home: Path) -> dict[str, str]:
    """Prepare the directory `home`, and return the environment for a process that will start Ray.

    Ray reads these variables on import, so they cannot be set later.
    """
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Without this file in its home, a head node queries the cloud providers' metadata endpoints.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        # Below the gateway's priority and above training's. At Ray's default of 15, other programs starve the actors.
        "RAY_worker_niceness": "5",
        **_RAY_LOW_OVERHEAD_ENV,
        # The workers read the archive with the user's credentials, although their home directory is replaced below.
        # `Path.expanduser` would raise for a user without one.
        "AWS_SHARED_CREDENTIALS_FILE": os.path.expanduser("~/.aws/credentials"),  # noqa: PTH111
        "AWS_CONFIG_FILE": os.path.expanduser("~/.aws/config"),  # noqa: PTH111
        **os.environ,
        **RAY_BASE_ENV,
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this keeps Linux on loopback too
        # Otherwise each worker leads its own process group, and survives the SIGKILL that is sent to the driver's.
        "RAY_process_group_cleanup_enabled": "0",
        "RAY_AUTH_MODE": "token",  # other users of the machine could otherwise run code as this one
    }


def create_temp_directory() -> Path:
    """Create a private directory for Ray's sockets and logs."""
    is_short_enough = len(os.fsencode(tempfile.gettempdir())) + len("/roadice-12345678") <= MAX_TEMP_PATH_BYTES
    return Path(tempfile.mkdtemp(prefix="roadice-", dir=None if is_short_enough else "/tmp"))
