"""Settings of the process that shorten a command's start-up."""

import atexit
import gc
import os
import sys

import typer

_IMPORT_GC_THRESHOLD = 100_000
_IMPORT_SWITCH_INTERVAL_S = 0.0005  # its threads wait this long for the GIL after each call of native code


def tune_process(app: typer.Typer, arguments: list[str]) -> None:
    """Tune the process for the command line `arguments`. `roadice import` is short-lived and makes few cycles."""
    if arguments[:1] != ["import"]:
        return
    app.registered_commands = [command for command in app.registered_commands if command.name == "import"]
    app.registered_groups = [group for group in app.registered_groups if group.name == "imports"]  # keeps `app` a group
    sys.setswitchinterval(_IMPORT_SWITCH_INTERVAL_S)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # skips a scan of all installed packages
    gc.set_threshold(_IMPORT_GC_THRESHOLD)
    atexit.register(gc.freeze)  # skips the collection at exit
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle threads would spin at start-up
    from roadice.feeds.parsing.arrow_startup import skip_pandas_detection

    skip_pandas_detection()
