import numpy as np

from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.forecast import Event
from roadice.models.domain.horizon import LEADS_MIN
from roadice.models.domain.station import Treatment
from roadice.models.features.labels import compute_event_labels, interpolate_surface_temp_c
from tests.support.cooling_road import START, create_cooling_signals


def test_event_is_labelled_from_the_first_lead_that_reaches_it():
    labels, onset_eligible = compute_event_labels(create_cooling_signals(100), START + np.array([0, 2 * HOUR]))
    assert labels[0, Event.ICE].tolist() == (LEADS_MIN >= 105).tolist()
    assert labels[0, Event.FREEZE].tolist() == (LEADS_MIN >= 300).tolist()
    assert onset_eligible[:, Event.ICE].tolist() == [True, False]


def test_lead_after_the_last_reading_is_unknown_even_if_ice_occurred():
    labels, _ = compute_event_labels(create_cooling_signals(30, duration_min=120), np.array([START]))
    assert np.isnan(labels[0, Event.ICE]).tolist() == (LEADS_MIN > 120).tolist()


def test_temperature_is_interpolated_but_not_extrapolated():
    timestamps = START + np.array([15 * MINUTE // 2, 2 * HOUR + 1])
    temperatures_c = interpolate_surface_temp_c(create_cooling_signals(30, duration_min=120), timestamps)
    np.testing.assert_allclose(temperatures_c, [2.925, np.nan], rtol=1e-6)


def test_salted_road_without_ice_has_no_negative_label():
    treatments = [Treatment(START + HOUR, START + 4 * HOUR)]
    labels, _ = compute_event_labels(create_cooling_signals(400), np.array([START]), treatments)
    np.testing.assert_array_equal(labels[0, Event.ICE], np.select([LEADS_MIN < 60, LEADS_MIN < 400], [0, np.nan], 1))
    assert not np.isnan(labels[0, Event.FREEZE]).any()
