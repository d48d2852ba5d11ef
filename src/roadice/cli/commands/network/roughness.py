"""`roadice roughness`."""

import json
import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.file_options import DateOrderOption, EncodingOption
from roadice.cli.options import JsonOption, declare_option

if TYPE_CHECKING:
    from roadice.models.roughness.cross_validation import CrossValidationResult

app = typer.Typer(help="Estimate pavement roughness (IRI) from a table of sections.", no_args_is_help=True)

TableArgument = Annotated[
    Path, typer.Argument(metavar="TABLE", help="CSV, xlsx or Parquet, with a row for each visit.")
]
MappingFileOption = Annotated[
    str | None, declare_option("--mapping", "FILE", "TOML file that sets `decimal` or `missing`.")
]

_PRINTED_IMPORTANCE_COUNT = 5


class ModelChoice(StrEnum):
    """BEST, and the values of `RoughnessModelType`, whose module is too slow to import at start-up."""

    BEST = "best"
    BLEND = "blend"
    NETWORK = "network"
    CURVE = "curve"


@app.command("fit")
def fit_roughness_model(
    table_path: TableArgument,
    model_path: Annotated[Path, declare_option("--out", "FILE", "Model file; the .html report is written beside it.")],
    target_column: Annotated[str | None, declare_option("--target", "COLUMN", "Measured IRI.")] = None,
    section_columns: Annotated[
        str | None, declare_option("--section", "COLUMN,COLUMN", "Columns that identify a section.")
    ] = None,
    date_column: Annotated[
        str | None, declare_option("--date", "COLUMN", "Date or year, which orders a section's visits.")
    ] = None,
    previous_column: Annotated[
        str | None, declare_option("--previous", "COLUMN", "Previous IRI, for rows without an earlier visit.")
    ] = None,
    input_columns: Annotated[
        str | None,
        declare_option("--inputs", "COLUMN,COLUMN", "Inputs.  [default: all others except ids and free text]"),
    ] = None,
    ignored_columns: Annotated[
        str, declare_option("--ignore", "COLUMN,COLUMN", "Columns to exclude from the inputs.")
    ] = "",
    model_choice: Annotated[
        ModelChoice, typer.Option("--model", help="Model type; `best` compares all three.")
    ] = ModelChoice.BEST,
    encoding: EncodingOption = None,
    date_order: DateOrderOption = None,
    mapping_path: MappingFileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Cross-validate three models over whole sections, and save the best. Common column headers are detected."""
    from threadpoolctl import threadpool_limits

    from roadice.cli.output import print_status, print_warnings, show_progress
    from roadice.feeds.reader.roughness_table import SurveyColumns, read_survey
    from roadice.feeds.schema.mapping import load_mapping
    from roadice.models.roughness.cross_validation import cross_validate_models
    from roadice.models.roughness.model import RoughnessModel, RoughnessModelType
    from roadice.models.roughness.report import render_report

    report_path = model_path.with_suffix(".html")
    paths = table_path, model_path, report_path
    if len({path.resolve() for path in paths}) < len(paths):
        message = f"{model_path} collides with the table or the report; use a name such as iri.safetensors"
        raise typer.BadParameter(message, param_hint="--out")
    mapping = load_mapping(mapping_path, encoding=encoding, date_order=date_order)
    requested_columns = SurveyColumns(
        target_column, _split_names(section_columns), date_column, previous_column, _split_names(input_columns)
    )
    table = read_survey(table_path, mapping, requested_columns, _split_names(ignored_columns), for_training=True)
    print_warnings(table.notes)
    print_status(f"Estimating {table.columns.target}, with sections by {' and '.join(table.columns.section or ())}.")
    model_path.parent.mkdir(parents=True, exist_ok=True)
    model_types = list(RoughnessModelType) if model_choice is ModelChoice.BEST else [RoughnessModelType(model_choice)]
    with show_progress("Fitting"), threadpool_limits(1):  # the matrices are too small to gain from more threads
        results = cross_validate_models(table.survey, model_types)
    model = RoughnessModel(tuple(result.selected_model for result in results), table.columns.to_dict())
    model_path.write_bytes(model.to_bytes())
    report_path.write_text(render_report(results), encoding="utf-8")
    if as_json:
        _print_json_results(results)
    else:
        _print_text_results(results)
    print_status(f"Wrote the model to {model_path}, and the plots and importances to {report_path}.")


@app.command("predict")
def predict_roughness(
    table_path: TableArgument,
    model_path: Annotated[Path, declare_option("--model", "FILE", "A file from `roadice roughness fit`.")],
    output_path: Annotated[
        Path | None, declare_option("--out", "FILE", "Output CSV.  [default: standard output]")
    ] = None,
    encoding: EncodingOption = None,
    date_order: DateOrderOption = None,
    mapping_path: MappingFileOption = None,
) -> None:
    """Estimate each row's IRI, with an 80% prediction interval. A section's earlier measurements are inputs."""
    from roadice.cli.output import print_warnings, strip_control_characters
    from roadice.feeds.reader.roughness_table import SurveyColumns, read_survey
    from roadice.feeds.schema.mapping import load_mapping
    from roadice.models.reporting.csv_escaping import escape_formulas
    from roadice.models.roughness.model import RoughnessModel

    if output_path and output_path.resolve() in (table_path.resolve(), model_path.resolve()):
        raise typer.BadParameter(f"{output_path} would overwrite the table or the model", param_hint="--out")
    model = RoughnessModel.from_bytes(model_path.read_bytes())
    mapping = load_mapping(mapping_path, encoding=encoding, date_order=date_order)
    table = read_survey(table_path, mapping, SurveyColumns.from_dict(model.columns), for_training=False)
    visits = table.survey
    print_warnings(table.notes + model.list_validation_warnings(visits))
    result = table.row_keys.map(strip_control_characters).map(escape_formulas).rename(columns=escape_formulas)
    result[["estimated_iri", "estimated_iri_p10", "estimated_iri_p90"]] = model.predict(visits)
    result["previous_iri"], result["measured_iri"] = visits.previous_iri, visits.iri
    output_encoding = "utf-8-sig" if output_path else None
    result.to_csv(output_path or sys.stdout, index=False, float_format="%.3f", encoding=output_encoding)


def _split_names(text: str | None) -> list[str]:
    """Split `text` at ASCII and full-width commas."""
    return [name.strip() for name in (text or "").replace("，", ",").split(",") if name.strip()]


def _print_json_results(results: Sequence[CrossValidationResult]) -> None:
    summary = {
        "given_previous" if result.uses_previous_iri else "without_previous": {
            "visits": len(result.visits),
            "kept": result.selected_model.model_type,
            "scores": result.scores.round(4).to_dict("index"),
            "importances": result.importances.iloc[:, 0].round(4).to_dict(),
        }
        for result in results
    }
    print(json.dumps(summary, indent=2))


def _print_text_results(results: Sequence[CrossValidationResult]) -> None:
    from roadice.cli.output import print_result, render_table, stdout_console
    from roadice.models.roughness.report import format_summary, format_title

    for result in results:
        print_result(f"{format_title(result)}: {format_summary(result)}", "bold")
        rows = [[str(name), *(f"{score:.3f}" for score in scores)] for name, scores in result.scores.iterrows()]
        stdout_console.print(render_table(["Holdout", *(f">{name}" for name in result.scores)], rows))
        importances = result.importances.iloc[:_PRINTED_IMPORTANCE_COUNT, 0]
        print_result(
            "Permutation importance (R²): " + ", ".join(f"{name} {value:.3f}" for name, value in importances.items())
        )
        print_result("")


def register_commands(root: typer.Typer) -> None:
    root.add_typer(app, name="roughness")
