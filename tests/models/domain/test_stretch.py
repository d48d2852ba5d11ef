import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadice.models.domain.stretch import Direction, Stretch, format_chainage, parse_chainage, parse_direction


@pytest.mark.parametrize(
    "text", ["K123+450", "ＺＫ１２３＋４５０", "123 + 450", "123.45", "123,45", "km 123.45", "123.45 km"]
)
def test_chainage_notations_agree(text):
    assert parse_chainage(text) == 123.45


@pytest.mark.parametrize("text", ["", "nan", "1e9", "K1+", "12 13", "999999"])
def test_invalid_chainage_is_refused(text):
    with pytest.raises(ValueError, match=r"K123\+450"):
        parse_chainage(text)


@given(st.integers(-(10**7), 10**7))
def test_formatted_chainage_parses_to_the_same_metre(metres):
    assert parse_chainage(format_chainage(metres / 1000)) == metres / 1000


def test_directions():
    assert [parse_direction(text) for text in ("", " 上行", "Decreasing")] == list(Direction)
    with pytest.raises(ValueError, match="'north' must be"):
        parse_direction("north")
    with pytest.raises(ValueError, match="must not exceed"):
        Stretch("A1", Direction.BOTH, 2, 1)
