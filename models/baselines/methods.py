"""The names of the baseline methods. The command line imports this module, so it must not import numpy."""

from enum import StrEnum


class BaselineMethod(StrEnum):
    """A published method. The values are stored, and are accepted on the command line."""

    BP = "bp"
    LOGISTIC = "logistic"
    FOREST = "forest"
    LSSVR = "lssvr"


METHOD_NAMES = tuple(method.value for method in BaselineMethod)


class InsufficientDataError(ValueError):
    """The readings are too few to train a method. The message states the requirement and is shown to users."""
