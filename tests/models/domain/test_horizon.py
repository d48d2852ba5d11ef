import pytest

from roadice.models.domain.horizon import DEFAULT_HORIZON, MAX_LEAD_MIN, Horizon


def test_default_horizon_is_the_grid_of_format_1():
    assert DEFAULT_HORIZON.leads_min == (*range(15, 181, 15), *range(240, 721, 60))


def test_lead_has_the_same_index_in_a_longer_horizon():
    horizon = DEFAULT_HORIZON.extend_hourly(2880)
    assert horizon.get_index(720) == DEFAULT_HORIZON.get_index(720) == 20
    assert horizon.get_indices([15, 780, 2880]).tolist() == [0, 21, 56]
    assert (len(horizon), horizon.end_min) == (57, 2880)


@pytest.mark.parametrize(("max_lead_min", "expected"), [(14, 0), (15, 1), (200, 12), (5000, 21)])
def test_count_leads_includes_the_limit(max_lead_min, expected):
    assert DEFAULT_HORIZON.count_leads(max_lead_min) == expected


def test_lead_that_is_not_on_the_grid_is_rejected():
    with pytest.raises(ValueError, match="lead_min=1440 is not"):
        DEFAULT_HORIZON.get_index(1440)


@pytest.mark.parametrize(
    ("leads_min", "message"),
    [
        ((), "must start with"),
        ((60, 120), "must start with"),
        ((*DEFAULT_HORIZON.leads_min, 720), "must increase"),
        ((*DEFAULT_HORIZON.leads_min, MAX_LEAD_MIN + 1), "at most"),
    ],
)
def test_invalid_grid_is_rejected(leads_min, message):
    with pytest.raises(ValueError, match=message):
        Horizon(leads_min)
