"""The rule that excludes a faulty station from the donors, for the fleet and for training."""

from collections.abc import Iterable

from roadice.models.domain.readings import Quantity

_PRIMARY_QUANTITIES = frozenset({Quantity.SURFACE_TEMP_C, Quantity.SURFACE_STATE, Quantity.AIR_TEMP_C})


def is_unhealthy_donor(*, has_recent_surface_temp: bool, faulty_quantities: Iterable[Quantity]) -> bool:
    """Return whether a station is too faulty to be a donor.

    Parameters
    ----------
    has_recent_surface_temp : bool
        Whether it has a measured road surface temperature that is not stale.
    faulty_quantities : iterable of Quantity
        The quantities whose sensors are faulty now.

    Returns
    -------
    bool
        True without a recent surface temperature, or with a faulty surface temperature, surface state or air
        temperature sensor.
    """
    return not has_recent_surface_temp or not _PRIMARY_QUANTITIES.isdisjoint(faulty_quantities)
