"""Start pyarrow without pandas, which no reader uses and whose import takes a fifth of a second or more."""

import sys
from importlib.abc import MetaPathFinder

import pyarrow as pa


class _PandasBlocker(MetaPathFinder):
    def find_spec(self, fullname: str, *_: object) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError(fullname)


def skip_pandas_detection() -> None:
    """Make pyarrow's one check for pandas fail, unless pandas is loaded. Call this only if pandas is never used.

    pyarrow imports pandas at its first conversion of any Python object, only to test whether that is a Series.
    """
    sys.meta_path.insert(0, blocker := _PandasBlocker())
    try:
        pa.scalar("")
    finally:
        sys.meta_path.remove(blocker)
