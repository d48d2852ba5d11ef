import pytest

from roadice.models.reporting.csv_escaping import escape_formulas


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("=1+1", "'=1+1"),
        ("-1", "'-1"),
        ("\t@SUM(A1)", "'\t@SUM(A1)"),
        ('a;"+2', "a;'\"+2"),
        ("G1-north; a=b", "G1-north; a=b"),
        ("", ""),
    ],
)
def test_only_formula_starts_are_escaped(text, expected):
    assert escape_formulas(text) == expected
