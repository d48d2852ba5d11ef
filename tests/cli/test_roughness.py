"""`roadice roughness`."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from roadice.cli import app

pytestmark = pytest.mark.slow

SECTION_COUNT = 40
SURVEY_YEARS = np.array([2019, 2020, 2021])


def run_roughness(*arguments):
    return CliRunner().invoke(app, ["roughness", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def fit_result(tmp_path_factory):
    """The model path and the JSON output of a fit to simulated sections, each with its own IRI that grows with age."""
    directory, rng = tmp_path_factory.mktemp("roughness"), np.random.default_rng(0)
    section_ids, years = np.repeat(np.arange(SECTION_COUNT), len(SURVEY_YEARS)), np.tile(SURVEY_YEARS, SECTION_COUNT)
    ages = rng.integers(0, 20, SECTION_COUNT)[section_ids] + years - SURVEY_YEARS[0]
    iri = rng.uniform(0.8, 1.4, SECTION_COUNT)[section_ids] + 0.05 * ages
    table_path, model_path = directory / "visits.csv", directory / "iri.safetensors"
    pd.DataFrame({"Road": section_ids, "Year": years, "<Age>": ages, "Ride": iri}).to_csv(table_path, index=False)
    options = "--target", "ride", "--section", "road", "--model", "blend", "--json"
    return model_path, json.loads(run_roughness("fit", table_path, "--out", model_path, *options).stdout)


@pytest.fixture
def model_path(fit_result):
    return fit_result[0]


@pytest.fixture
def table_path(tmp_path):
    return tmp_path / "table.csv"


def test_fit_scores_both_tasks(fit_result):
    _, summary = fit_result
    r2_without, r2_given = (summary[task]["scores"]["blend"]["R²"] for task in ("without_previous", "given_previous"))
    assert 0.4 < r2_without < 0.9 < r2_given


def test_report_plots_both_tasks_and_escapes_column_names(model_path):
    html = model_path.with_suffix(".html").read_text()
    assert html.count("<svg") == 2
    assert "&lt;Age&gt;" in html
    assert "<Age>" not in html


def test_predict_uses_earlier_visits_and_escapes_formulas(model_path, table_path):
    table_path.write_text("Road,Year,<Age>,Ride\n=A1,2021,9,1.9\n=A1,2022,10,\nB,2022,,\n")
    result = pd.read_csv(io.StringIO(run_roughness("predict", table_path, "--model", model_path).stdout))
    assert result.Road.tolist() == ["'=A1", "'=A1", "B"]
    np.testing.assert_allclose(result.estimated_iri, [1.55, 1.95, np.nan], atol=0.2)
    assert result.estimated_iri[1] == pytest.approx(1.95, abs=0.04)


def test_predict_warns_of_an_input_in_another_unit(model_path, table_path):
    table_path.write_text("Road,<Age>\nA,120\n")  # months, where the model expects years
    assert "check the units: <Age>" in run_roughness("predict", table_path, "--model", model_path).stderr


def test_predict_does_not_overwrite_its_input(model_path, table_path):
    table_path.write_text(content := "Road,<Age>\nA,10\n")
    assert "overwrite" in run_roughness("predict", table_path, "--model", model_path, "--out", table_path).stderr
    assert table_path.read_text() == content
