"""The optional libraries that read binary formats."""

import threading
from importlib import import_module
from types import ModuleType

from roadice.feeds.errors import InputError

NETCDF_LOCK = threading.RLock()  # libnetcdf and HDF5 are not thread-safe


def import_reader_library(module_name: str, format_name: str) -> ModuleType:
    """Import a library of the extra `weather`, or raise InputError with the command that installs it."""
    try:
        return import_module(module_name)
    except (ImportError, RuntimeError) as error:  # ecCodes raises RuntimeError without its shared library
        raise InputError(
            f"reading {format_name} needs {module_name} ({error}). Install it with: pip install 'roadice[weather]'"
        ) from error
