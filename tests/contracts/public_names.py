"""Describe each public interface as JSON, for comparison with the snapshots in `release-1/names`."""

import inspect
from enum import Enum
from typing import get_args

import httpx
import pyarrow.parquet
import typer
from google.protobuf import descriptor_pb2, json_format
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from roadice import errors
from roadice.cli import app
from roadice.client import Client
from roadice.cluster.settings import Settings
from roadice.feeds.schema.mapping import COLUMN_TARGETS, ImportMapping
from roadice.protos import service_pb2

SCHEMA_PROSE_KEYS = {"description", "summary", "title"}
CSV_ROUTES = ("risk.csv", "roads.csv", "journal.csv", "history.csv?station=SIM01")
# Labels whose values come from the data or from the order of requests.
DATA_LABELS = {"station", "feed", "method", "code"}


def remove_prose(schema):
    """Return a JSON Schema or an OpenAPI document without its descriptions. A property called `title` stays."""
    if isinstance(schema, list):
        return [remove_prose(item) for item in schema]
    if isinstance(schema, dict):
        return {
            key: remove_prose(value)
            for key, value in schema.items()
            if not (key in SCHEMA_PROSE_KEYS and isinstance(value, str))
        }
    return schema


def describe_openapi(api):
    document = api.get("openapi.json").json()
    return remove_prose({"paths": document["paths"], "schemas": document["components"]["schemas"]})


def describe_protos():
    """Return the messages, enums and services by package, whichever .proto file declares them."""
    files, pending = {}, [service_pb2.DESCRIPTOR]
    while pending:
        file = pending.pop()
        files[file.name] = file
        pending += [dependency for dependency in file.dependencies if not dependency.package.startswith("google")]
    definitions = {}
    for file in files.values():
        proto = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
        for definition in (*proto.message_type, *proto.enum_type, *proto.service):
            described = json_format.MessageToDict(definition)
            for field in described.get("field", ()):
                if "oneofIndex" in field:  # a new optional field shifts the indices
                    field["oneof"] = described["oneofDecl"][field.pop("oneofIndex")]["name"]
            # Python programs import a message from the module that is generated from its file.
            definitions[f"{file.package}.{definition.name}"] = described | {"file": file.name}
    return definitions


def describe_commands(command=None, name="roadice"):
    """Return each command's options by flag, and its arguments by index."""
    command = command or typer.main.get_command(app)
    parameters, argument_count = {}, 0
    for parameter in command.params:
        annotation = parameter.type_descriptor.annotation
        [value_type] = get_args(annotation) or [annotation]  # the item type of a list
        is_enum = issubclass(value_type, Enum)
        described = {
            "type": "choice" if is_enum else value_type.__name__,
            "multiple": parameter.multiple or parameter.nargs == -1,
            "required": parameter.required,
            "default": None if parameter.default is None else str(parameter.default),
            "envvar": parameter.envvar,
            "choices": [member.value for member in value_type] if is_enum else None,
        }
        described = {key: value for key, value in described.items() if value is not None}
        if parameter.param_type_name == "argument":
            parameters[f"argument {argument_count}"] = described
            argument_count += 1
        else:
            parameters |= dict.fromkeys([*parameter.opts, *parameter.secondary_opts], described)
    commands = {name: parameters}
    for child_name, child in getattr(command, "commands", {}).items():
        commands |= describe_commands(child, f"{name} {child_name}")
    return commands


def describe_metrics(http_url):
    """Return each metric's type, its label names, and the values of its enumerated labels."""
    metrics = {}
    for family in text_string_to_metric_families(httpx.get(f"{http_url}/metrics", trust_env=False).text):
        if family.name.startswith("roadice_") and not family.name.endswith("_created"):
            labels = {}
            for sample in family.samples:
                for label, value in sample.labels.items():
                    labels.setdefault(label, set()).update([] if label in DATA_LABELS else [value])
            metrics[family.name] = {
                "type": family.type,
                "label_names": ",".join(sorted(labels)),
                "label_values": {label: sorted(values) for label, values in labels.items()},
            }
    return metrics


def describe_settings():
    """Return each setting's schema by the environment variable that sets it."""
    prefix = Settings.model_config["env_prefix"]
    properties = remove_prose(Settings.model_json_schema(by_alias=False))["properties"]
    return {(prefix + field.alias).upper(): properties[name] for name, field in Settings.model_fields.items()}


def describe_csv_headers(api):
    headers = {route: api.get(route).raise_for_status().content.decode("utf-8-sig") for route in CSV_ROUTES}
    return {route: text.splitlines()[0].split(",") for route, text in headers.items()}


def describe_mapping_keys():
    schema = remove_prose(ImportMapping.model_json_schema())
    [column] = schema["$defs"].values()
    del schema["properties"]["columns"]["additionalProperties"]  # a reference to `column`, by its class name
    return {"settings": schema["properties"], "column": column["properties"], "columns": sorted(COLUMN_TARGETS)}


def describe_client():
    """Return each public method's parameters by name. `index` is that of a parameter that may be positional."""
    methods = {}
    for name, method in inspect.getmembers(Client, inspect.isfunction):
        if name.endswith("__") or not name.startswith("_"):
            methods[name] = {
                parameter.name: {"required": parameter.default is parameter.empty}
                | ({} if parameter.default is parameter.empty else {"default": repr(parameter.default)})
                | ({} if parameter.kind is parameter.KEYWORD_ONLY else {"index": index})
                for index, parameter in enumerate(inspect.signature(method).parameters.values())
                if parameter.kind is not parameter.VAR_POSITIONAL
            }
    return methods


def describe_errors():
    return {
        name: {
            "bases": [base.__name__ for base in error.__mro__[1:]],
            "grpc_code": error.grpc_code,
            "http_status": error.http_status,
        }
        for name, error in vars(errors).items()
        if inspect.isclass(error) and issubclass(error, errors.RoadiceError)
    }


def describe_backtest_columns(directory):
    """Run `roadice backtest` on too little history to train on, and return the table's column types by name."""
    rows = [f"SIM01,2026-01-15T{hour:02}:00Z,{2 - hour / 4},{3 - hour / 4},-2" for hour in range(24)]
    (directory / "readings.csv").write_text("\n".join(["station_id,time,surface_temp_c,air_temp_c,dew_point_c", *rows]))
    (directory / "stations.csv").write_text("id,latitude,longitude\nSIM01,38,116")
    arguments = ["backtest", directory / "readings.csv", "--stations", directory / "stations.csv"]
    arguments += ["--start", "2026-01-15T06:00Z", "--end", "2026-01-15T09:00Z", "--out", directory / "table.parquet"]
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return {field.name: str(field.type) for field in pyarrow.parquet.read_schema(directory / "table.parquet")}
