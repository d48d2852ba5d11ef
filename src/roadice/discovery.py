"""Finds the modules that extend roadice: commands, gRPC services, HTTP routes and background workers."""

import importlib
import pkgutil
from types import ModuleType


def find_modules(package: ModuleType, attribute: str) -> list[ModuleType]:
    """Import every module under `package`, and return those that define `attribute`, ordered by name."""
    names = [info.name for info in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    return [module for module in map(importlib.import_module, names) if hasattr(module, attribute)]
