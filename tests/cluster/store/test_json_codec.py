import json
from dataclasses import dataclass, field, make_dataclass

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import create_json_table


@dataclass(frozen=True)
class Child:
    is_enabled: bool = False
    data: bytes = b""


@dataclass(frozen=True)
class Parent:
    first: int
    second: int
    child: Child = field(default_factory=Child)
    children: dict[str, tuple[Child | None, ...]] = field(default_factory=dict)

    def __post_init__(self):
        if self.first < 0:
            raise ValueError(f"first={self.first} is negative")


declare_record(Child, is_enabled="on", data="bytes")
# The swapped keys show that a field is never confused with the stored key of another.
declare_record(Parent, first="second", second="first", child="child", children="items")
TABLE = create_json_table("test", Parent)
CHILDREN = st.builds(Child, st.booleans(), st.binary())


def test_declared_keys_are_stored_at_every_depth():
    assert json.loads(TABLE.encode(Parent(1, 2, Child(True), {"a": (None, Child())}))) == {
        "second": 1,
        "first": 2,
        "child": {"on": True, "bytes": ""},
        "items": {"a": [None, {"on": False, "bytes": ""}]},
    }


@given(st.builds(Parent, st.integers(0), st.integers(), CHILDREN, st.dictionaries(st.text(), st.tuples(CHILDREN))))
def test_values_round_trip(value):
    assert TABLE.decode(TABLE.encode(value)) == value


def test_missing_keys_take_defaults_and_unknown_keys_are_ignored():
    data = b'{"first": 2, "second": 1, "added_later": 0}'
    assert vars(TABLE.decode(data)) == vars(Parent(1, 2))
    assert TABLE.decode(data).children is not TABLE.decode(data).children


def test_invalid_values_are_neither_decoded_nor_encoded():
    with pytest.raises(msgspec.ValidationError, match="first=-1 is negative"):
        TABLE.decode(b'{"first": 2, "second": -1}')
    with pytest.raises(msgspec.ValidationError, match="Expected `int`"):
        TABLE.encode(Parent(1, "text"))


@pytest.mark.parametrize(
    ("stored_keys", "expected_message"),
    [
        ({"a": "a"}, r"no stored key for the fields \['b'\]"),
        ({"a": "a", "b": "b", "c": "c"}, r"no fields named \['c'\]"),
        ({"a": "key", "b": "key"}, "the same stored key"),
    ],
)
def test_incomplete_declaration_is_refused(stored_keys, expected_message):
    with pytest.raises(TypeError, match=expected_message):
        declare_record(make_dataclass("Example", [("a", int), ("b", int)]), **stored_keys)


def test_table_with_an_undeclared_nested_type_is_refused():
    undeclared_type = make_dataclass("Undeclared", [("a", int)])
    with pytest.raises(TypeError, match="Undeclared has no stored keys"):
        create_json_table("test", dict[str, undeclared_type | None])
