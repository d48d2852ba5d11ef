import msgspec
import pytest

from tests.contracts.comparison import find_differences


def test_renamed_field_that_takes_its_default_is_reported():
    class Renamed(msgspec.Struct):
        is_quiet: bool = False

    reencoded = msgspec.to_builtins(msgspec.convert({"quiet": True}, Renamed))
    assert find_differences({"quiet": True}, reencoded) == ["/quiet is missing"]


@pytest.mark.parametrize(
    ("current", "is_compatible_ordered", "is_compatible_unordered"),
    [
        ({"items": [{"a": 1, "added": 0}, 2], "added": 0}, True, True),
        ({"items": [2, {"a": 1}]}, False, True),
        ({"items": [{"a": 1}, 2, 3]}, False, True),
        ({"items": [{"a": True}, 2]}, False, False),
        ({"items": [{"a": 1}]}, False, False),
        ({"items": None}, False, False),
    ],
)
def test_only_additions_are_compatible(current, is_compatible_ordered, is_compatible_unordered):
    released = {"items": [{"a": 1}, 2]}
    assert (not find_differences(released, current)) == is_compatible_ordered
    assert (not find_differences(released, current, ordered=False)) == is_compatible_unordered
