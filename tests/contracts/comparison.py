"""Compare what a release wrote with what the current code produces. Additions are allowed."""

import json
from pathlib import Path

RELEASE_DIRECTORY = Path(__file__).with_name("release-1")


def load_snapshot(name):
    return json.loads((RELEASE_DIRECTORY / f"{name}.json").read_text(encoding="utf-8"))


def find_differences(released, current, *, ordered=True, path=""):
    """Return a message for each key or value of `released` that `current` lacks or has changed.

    `current` may have more keys. With `ordered=False`, its lists may also have more items, in any order.
    """
    if isinstance(released, dict) and isinstance(current, dict):
        differences = [f"{path}/{key} is missing" for key in released if key not in current]
        for key in released.keys() & current.keys():
            differences += find_differences(released[key], current[key], ordered=ordered, path=f"{path}/{key}")
        return differences
    if isinstance(released, list) and isinstance(current, list):
        if not ordered:
            return [
                f"{path} has no item that matches {item!r:.300}"
                for item in released
                if all(find_differences(item, candidate, ordered=False) for candidate in current)
            ]
        if len(released) != len(current):
            return [f"{path} had {len(released)} items and has {len(current)}"]
        return [
            difference
            for index, pair in enumerate(zip(released, current, strict=True))
            for difference in find_differences(*pair, path=f"{path}/{index}")
        ]
    is_equal = released == current and isinstance(released, bool) == isinstance(current, bool)
    return [] if is_equal else [f"{path} was {released!r:.200} and is {current!r:.200}"]
