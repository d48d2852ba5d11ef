import numpy as np
import pandas as pd
import pytest

from roadice.feeds.errors import InputError
from roadice.feeds.reader.roughness_table import SurveyColumns, read_survey
from roadice.feeds.schema.mapping import ImportMapping

TABLE = """Section,Survey date,Cracks,Base,Crew ID,IRI left,IRI
A,2019-05-20,1200.5,granular,7,1.4,1.5
B,2019-05-21,,Cement,8,2.1,2.0
A,2017-05-20,1000,granular,7,1.1,1.25
A,2021-05-20,1300,granular,9,,
"""


@pytest.fixture
def read_survey_text(tmp_path):
    def read_text(text=TABLE, requested_columns=None, *, for_training=True, encoding="utf-8", **settings):
        (tmp_path / "t.csv").write_text(text, encoding=encoding)
        return read_survey(
            tmp_path / "t.csv",
            ImportMapping(**settings),
            requested_columns or SurveyColumns(),
            for_training=for_training,
        )

    return read_text


def assert_expected_dataset(survey):
    assert_allclose = np.testing.assert_allclose
    assert list(survey.inputs) == ["Cracks", "Base = cement", "Base = granular"]
    assert_allclose(survey.inputs["Cracks"], [1200.5, np.nan, 1000, 1300])
    assert_allclose(survey.inputs["Base = cement"], [0, 1, 0, 0])
    assert_allclose(survey.iri, [1.5, 2, 1.25, np.nan])
    assert_allclose(survey.section_ids, [0, 1, 0, 0])
    assert_allclose(survey.previous_iri, [1.25, np.nan, np.nan, 1.5])
    assert_allclose(survey.changes["years since the previous IRI"], [2, np.nan, np.nan, 2], atol=0.01)
    assert_allclose(survey.background["mean so far of Cracks"], [1100.25, np.nan, 1000, 3500.5 / 3])
    assert_allclose(survey.changes["change in Cracks"], [200.5, np.nan, np.nan, 99.5])


def test_columns_are_detected_and_ids_and_other_roughness_excluded(read_survey_text):
    result = read_survey_text()
    assert_expected_dataset(result.survey)
    assert result.notes == ["not used as inputs, unless --inputs names them: Crew ID, IRI left"]


@pytest.mark.parametrize(
    "text",
    [
        TABLE.replace(",", ";").replace(".", ","),
        "Pavement survey\n\n" + TABLE.replace("\n", "\r\n") + ",,,,,,\nTotal,,3500.5,,,,\n",
        TABLE.replace("1200.5", '"1,200.5"').replace(",,Cement", ",n/a,ＣEMENT. "),
        TABLE.replace("2019-05-20", "20/05/19").replace("2017-05-20", "20/05/17").replace("2021-05-20", "20/05/21"),
    ],
)
def test_formatting_variants_give_same_dataset(read_survey_text, text):
    assert_expected_dataset(read_survey_text(text, date_order="dmy").survey)


def test_workbook_gives_same_dataset(tmp_path):
    (tmp_path / "t.csv").write_text(TABLE)
    pd.read_csv(tmp_path / "t.csv", parse_dates=["Survey date"]).to_excel(tmp_path / "t.xlsx", index=False)
    assert_expected_dataset(
        read_survey(tmp_path / "t.xlsx", ImportMapping(), SurveyColumns(), for_training=True).survey
    )


def test_chinese_headers_and_years_are_parsed(read_survey_text):
    result = read_survey_text("路段,年份,裂缝率,平整度\n甲,2019,3%,1.5\n甲,2020,4%,1.7\n", encoding="gbk").survey
    np.testing.assert_equal([result.inputs["裂缝率"], result.previous_iri], [[3, 4], [np.nan, 1.5]])


def test_two_digit_year_can_be_in_previous_century(read_survey_text):
    result = read_survey_text("section,date,age,iri\nA,17/03/01,9,2\nA,17/03/92,0,1\n", date_order="dmy").survey
    np.testing.assert_equal(result.previous_iri, [1, np.nan])


def test_earlier_visit_overrides_stated_previous_iri(read_survey_text):
    result = read_survey_text("section,year,age,prev_iri,iri\nA,2019,1,0.9,1\nA,2020,2,3,1.1\n")
    np.testing.assert_equal(result.survey.previous_iri, [0.9, 1])
    assert "in 1 rows prev_iri is over 25% off" in result.notes[0]


def test_prediction_requires_only_inputs_and_keeps_categories(read_survey_text):
    result = read_survey_text("base,cracks\ncement,5\n", read_survey_text().columns, for_training=False).survey
    assert {name: values.item() for name, values in result.inputs.items()} == {
        "Cracks": 5,
        "Base = cement": 1,
        "Base = granular": 0,
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1300", "13OO", "line 5: '13OO' in Cracks is not a number"),
        ("2.0\n", "-999\n", "line 3: '-999' in IRI is not an IRI"),
        ("2017-05-20", "spring", "line 4: 'spring' in Survey date is not a date"),
        ("B,", ",", "line 3: '' in Section is not a section id"),
        ("1.25", "1,25", "line 4: more cells than headers"),
        ("Base", "cracks", "two columns have the header 'Cracks'"),
        ("Section", "Stretch", "name it with --section. The columns are 'Stretch'"),
        (",IRI\n", ",Ride\n", "name it with --target"),
        (TABLE, "a,b\n1,2\n", "Name the columns with --target and --section$"),
        (TABLE, "", "no rows"),
    ],
)
def test_invalid_table_error_names_cause(read_survey_text, old, new, message):
    with pytest.raises(InputError, match=message):
        read_survey_text(TABLE.replace(old, new))


def test_columns_are_stored_under_fixed_keys(read_survey_text):
    columns = read_survey_text().columns
    assert columns.to_dict() == {
        "target": "IRI",
        "section": ["Section"],
        "date": "Survey date",
        "previous": None,
        "numbers": ["Cracks"],
        "categories": {"Base": ["cement", "granular"]},
    }
    assert SurveyColumns.from_dict(columns.to_dict()) == columns
