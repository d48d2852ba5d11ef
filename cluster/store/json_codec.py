"""The JSON codec of stored dataclasses. Stored keys are declared, so renaming a field never changes the format."""

import dataclasses
import operator
from functools import reduce
from typing import Any, TypeAliasType, Union, get_args, get_origin, get_type_hints

import msgspec

_STORED_KEYS: dict[type, dict[str, str]] = {}


def declare_record(record_type: type, /, **stored_keys: str) -> None:
    """Declare the JSON key under which each field of a dataclass is stored.

    Args:
        record_type: The dataclass.
        stored_keys: The stored key by field name, for every field.

    Raises:
        TypeError: A field is undeclared or unknown, two fields share a key, or the type is already declared.
    """
    name = record_type.__qualname__
    field_names = {field.name for field in dataclasses.fields(record_type)}
    if undeclared := field_names - stored_keys.keys():
        raise TypeError(f"{name} has no stored key for the fields {sorted(undeclared)}")
    if unknown := stored_keys.keys() - field_names:
        raise TypeError(f"{name} has no fields named {sorted(unknown)}")
    if len(set(stored_keys.values())) < len(stored_keys):
        raise TypeError(f"two fields of {name} have the same stored key: {stored_keys}")
    if record_type in _STORED_KEYS:
        raise TypeError(f"the stored keys of {name} are already declared")
    _STORED_KEYS[record_type] = stored_keys


class JsonCodec[T]:
    """Converts between JSON and `value_type`: declared dataclasses, enums, containers and plain values.

    Encoding validates the value too, so a record that could not be decoded is never written.

    Raises:
        TypeError: `value_type` contains a dataclass that has not been passed to `declare_record`.
    """

    def __init__(self, value_type: type[T]) -> None:
        self._value_type = value_type
        self._stored_type = _build_stored_type(value_type)
        self._decoder = msgspec.json.Decoder(self._stored_type)

    def encode(self, value: T) -> bytes:
        return msgspec.json.encode(msgspec.convert(value, self._stored_type, from_attributes=True))

    def decode(self, data: bytes) -> T:
        return msgspec.convert(self._decoder.decode(data), self._value_type, from_attributes=True)


def _build_stored_type(annotation: Any) -> Any:
    """Return `annotation` with each dataclass replaced by a Struct that has the declared keys."""
    if isinstance(annotation, TypeAliasType):
        return _build_stored_type(annotation.__value__)
    if origin := get_origin(annotation):
        arguments = tuple(map(_build_stored_type, get_args(annotation)))
        return reduce(operator.or_, arguments) if origin is Union else origin[arguments]
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return _build_struct(annotation)
    return annotation


def _build_struct(record_type: type) -> type[msgspec.Struct]:
    if record_type not in _STORED_KEYS:
        raise TypeError(f"{record_type.__qualname__} has no stored keys: pass it to declare_record first")
    annotations = get_type_hints(record_type)
    fields = [
        (field.name, _build_stored_type(annotations[field.name]), _get_default(field))
        for field in dataclasses.fields(record_type)
    ]
    return msgspec.defstruct(record_type.__name__, fields, kw_only=True, rename=_STORED_KEYS[record_type])


def _get_default(field: dataclasses.Field[Any]) -> Any:
    if field.default_factory is not dataclasses.MISSING:
        return msgspec.field(default_factory=field.default_factory)
    return msgspec.NODEFAULT if field.default is dataclasses.MISSING else field.default
