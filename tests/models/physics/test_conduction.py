"""Conduction against analytic solutions, and against a finite-difference solution of the same layers."""

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.optimize import brentq

from roadice.models.domain.arrays import HOUR
from roadice.models.domain.station import Structure
from roadice.models.physics.conduction import (
    LAYERS,
    LOWER_RESISTANCE,
    Layer,
    build_lag_filter,
    build_mode_filters,
    fit_conduction_response,
    get_conduction_response,
)

CONDUCTIVITY, HEAT_CAPACITY = 1.4, 2e6
EFFUSIVITY = (CONDUCTIVITY * HEAT_CAPACITY) ** 0.5
# Heat diffuses about 0.35 m in 48 hours, so 1.5 m is semi-infinite.
SEMI_INFINITE = fit_conduction_response((Layer(1.5, CONDUCTIVITY, HEAT_CAPACITY),), 0)
CELL_M = 0.005


def build_flux_matrix(response, hour_count):
    """Return the map from hourly surface temperatures, which start at 0, to the downward flux."""
    modes = np.tensordot(response.mode_weights, build_mode_filters(hour_count), 1)
    return modes + response.transmittance * np.eye(hour_count)


def solve_finite_differences(structure, surface_c, lower_c):
    """Return the hourly downward flux of 5 mm cells, integrated exactly for boundary values that are linear by hour."""
    cells = np.array([layer[1:] for layer in LAYERS[structure] for _ in range(round(layer.thickness_m / CELL_M))])
    half_resistance, capacity, size = CELL_M / 2 / cells[:, 0], CELL_M * cells[:, 1], len(cells)
    conductance = 1 / (np.r_[0, half_resistance] + np.r_[half_resistance, LOWER_RESISTANCE[structure]])
    # The state is the surface, the cells, the lower boundary, and the two boundaries' rates of change.
    system, rows = np.zeros((size + 4, size + 4)), np.arange(1, size + 1)
    system[rows, rows - 1], system[rows, rows + 1] = conductance[:-1] / capacity, conductance[1:] / capacity
    system[rows, rows] = -(conductance[:-1] + conductance[1:]) / capacity
    system[0, -2] = system[size + 1, -1] = 1 / HOUR
    step, state, fluxes = expm(system * HOUR), np.zeros(size + 4), [0]
    for rises in np.diff([surface_c, lower_c]).T:
        state = step @ np.r_[state[:-2], rises]
        fluxes.append(conductance[0] * (state[0] - state[1]))
    return np.array(fluxes)


def test_semi_infinite_solid_under_a_step_of_flux_warms_with_the_square_root_of_time():
    hours = np.arange(1, 49)
    temp_c = np.linalg.solve(build_flux_matrix(SEMI_INFINITE, 49)[1:, 1:].T, np.full(48, 100))
    # Hourly values are linear in between, so the step is spread over the first hour: the mean of sqrt(t) over it.
    expected_c = 2 * 100 / EFFUSIVITY * np.sqrt(HOUR / np.pi) * 2 / 3 * (hours**1.5 - (hours - 1) ** 1.5)
    assert temp_c[2:] == pytest.approx(expected_c[2:], rel=0.04)


@pytest.mark.parametrize(("period_h", "tolerance"), [(12, 0.1), (24, 0.04), (72, 0.03)])
def test_flux_into_a_semi_infinite_solid_leads_a_sinusoid_by_45_degrees(period_h, tolerance):
    phase = 2 * np.pi * np.arange(360) / period_h
    flux = np.sin(phase) @ build_flux_matrix(SEMI_INFINITE, 360)
    amplitude = EFFUSIVITY * (2 * np.pi / (period_h * HOUR)) ** 0.5
    assert flux[-72:] == pytest.approx(amplitude * np.sin(phase[-72:] + np.pi / 4), abs=tolerance * amplitude)


def test_slab_in_air_cools_as_its_first_eigenmode():
    """A slab with convection on both faces is two slabs with one insulated face."""
    half_thickness_m, convection = 0.1, 15
    response = fit_conduction_response((Layer(half_thickness_m, CONDUCTIVITY, HEAT_CAPACITY),), 1e6)
    system = build_flux_matrix(response, 25)[1:, 1:].T + convection * np.eye(24)
    remaining = 1 - np.linalg.solve(system, np.full(24, convection))
    root = brentq(lambda value: value * np.tan(value) - convection * half_thickness_m / CONDUCTIVITY, 0, 1.5)
    rate_per_h = root**2 * CONDUCTIVITY / HEAT_CAPACITY * HOUR / half_thickness_m**2
    step_response = (
        4 * np.sin(root) * np.cos(root) / (2 * root + np.sin(2 * root)) * np.exp(-rate_per_h * np.arange(24))
    )
    expected = step_response * -np.expm1(-rate_per_h) / rate_per_h  # the air changes during the first hour
    assert remaining[2:] == pytest.approx(expected[2:], abs=0.01)


@pytest.mark.parametrize("structure", LAYERS)
def test_modes_match_finite_differences(structure):
    hours, response = np.arange(120), get_conduction_response(structure)
    surface_c = 6 * np.sin(2 * np.pi * hours / 24) + np.r_[0, np.random.default_rng(0).normal(0, 0.5, 119).cumsum()]
    expected = solve_finite_differences(structure, surface_c, 0 * hours)
    assert surface_c @ build_flux_matrix(response, 120) == pytest.approx(expected, abs=0.02 * abs(expected).max())


def test_cold_air_below_a_bridge_reaches_its_surface_with_the_deck_lag():
    air_c, response = -np.minimum(np.arange(49.0), 10), get_conduction_response(Structure.BRIDGE)
    expected = solve_finite_differences(Structure.BRIDGE, 0 * air_c, air_c)
    flux = -response.transmittance * air_c @ build_lag_filter(49, response.lower_lag_h)
    assert flux == pytest.approx(expected, abs=0.1 * expected.max())
    assert flux[-1] == pytest.approx(10 / (0.08 / 1.4 + 0.2 / 1.8 + 1 / 15), rel=0.02)
