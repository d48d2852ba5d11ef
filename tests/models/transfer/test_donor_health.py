import pytest

from roadice.models.domain.readings import Quantity
from roadice.models.transfer.donor_health import is_unhealthy_donor


@pytest.mark.parametrize(
    ("is_recent", "faulty_quantities", "expected"),
    [
        (True, [], False),
        (True, [Quantity.GRIP], False),
        (False, [], True),
        (True, [Quantity.SURFACE_TEMP_C], True),
        (True, [Quantity.SURFACE_STATE], True),
        (True, [Quantity.GRIP, Quantity.AIR_TEMP_C], True),
    ],
)
def test_donor_needs_recent_data_and_healthy_primary_sensors(is_recent, faulty_quantities, expected):
    assert is_unhealthy_donor(has_recent_surface_temp=is_recent, faulty_quantities=faulty_quantities) is expected
