"""Conservation and phase changes at the surface."""

import numpy as np
import pytest

from roadice.models.domain.station import Structure
from roadice.models.physics.brine import Chemical, compute_required_concentration
from roadice.models.physics.conduction import build_mode_filters, get_conduction_response
from roadice.models.physics.humidity import compute_vapour_pressure_hpa
from roadice.models.physics.surface_balance import (
    EMISSIVITY,
    FREE_CONVECTION_PER_K,
    SurfaceForcing,
    SurfaceStores,
    integrate_surface,
)

POINT_COUNT, HOUR_COUNT = 200, 48
STEFAN_BOLTZMANN, FUSION_J_KG, VAPORISATION_J_KG = 5.670e-8, 334e3, 2.5e6
RESPONSE = get_conduction_response(Structure.ROAD)


def integrate_points(forcing, temp_c, stores):
    modes = np.zeros((len(temp_c), len(RESPONSE.mode_weights)))
    return integrate_surface(forcing, temp_c, modes, stores, RESPONSE.mode_weights, RESPONSE.transmittance)


def integrate_equilibrium(temp_c, dew_point_c=None, water_mm=0, ice_mm=0, salt_g_m2=0, convection=10):
    """Integrate six hours of one point whose dry surface would stay at `temp_c`, by default in saturated air."""
    absorbed = EMISSIVITY * STEFAN_BOLTZMANN * (temp_c + 273.15) ** 4 + RESPONSE.transmittance * temp_c
    vapour_hpa = compute_vapour_pressure_hpa(float(temp_c if dew_point_c is None else dew_point_c))
    forcing = SurfaceForcing(*(np.full((1, 6), float(x)) for x in (absorbed, temp_c, convection, vapour_hpa, 0, 0)))
    stores = SurfaceStores(*np.array([[water_mm], [ice_mm], [0], [salt_g_m2]], dtype=float))
    return integrate_points(forcing, np.array([float(temp_c)]), stores)


@pytest.fixture(scope="module", params=range(3))
def random_case(request):
    """Forcing, initial temperatures, initial stores and the result, for weather that often crosses 0 °C."""
    rng, shape = np.random.default_rng(request.param), (POINT_COUNT, HOUR_COUNT)
    temp_c = rng.uniform(-25, 12, POINT_COUNT)
    air_c = temp_c[:, None] + rng.normal(0, 0.7, shape).cumsum(axis=1)
    absorbed = 270 + 4 * air_c + rng.uniform(0, 150, (POINT_COUNT, 1)) * (1 + np.sin(np.arange(HOUR_COUNT) / 3.8))
    amounts = (rng.exponential(mean, shape) * (rng.random(shape) < 0.08) for mean in (1, 1))
    vapour_hpa = compute_vapour_pressure_hpa(air_c - rng.exponential(2, shape))
    forcing = SurfaceForcing(absorbed, air_c, rng.uniform(4, 30, shape), vapour_hpa, *amounts)
    stores = SurfaceStores(*rng.exponential([[0.2], [0.2], [0.5], [10]], (4, POINT_COUNT)))
    return forcing, temp_c, stores, integrate_points(forcing, temp_c, stores)


def test_water_is_conserved_in_every_hour(random_case):
    forcing, _, stores, result = random_case
    change_mm = np.diff(sum(result.stores[:3]), prepend=sum(stores[:3])[:, None])
    expected_mm = forcing.rain_mm + forcing.snow_mm - result.evaporated_mm - result.removed_mm
    np.testing.assert_allclose(change_mm, expected_mm, atol=1e-7)


def test_stores_are_not_negative_and_salt_is_never_created(random_case):
    _, _, stores, result = random_case
    assert np.min([*result.stores, result.removed_mm]) > -1e-7
    assert (np.diff(result.stores.salt_g_m2, prepend=stores.salt_g_m2[:, None]) <= 1e-9).all()


def test_conducted_flux_equals_the_surface_fluxes_in_every_hour(random_case):
    forcing, temp_c, _, result = random_case
    series_c = np.c_[temp_c, result.temp_c]
    flux_matrix = np.tensordot(RESPONSE.mode_weights, build_mode_filters(HOUR_COUNT + 1), 1)
    conducted = (series_c @ flux_matrix + RESPONSE.transmittance * series_c)[:, 1:]
    exchange = forcing.convection_w_m2_k + FREE_CONVECTION_PER_K * np.maximum(series_c[:, :-1] - forcing.air_temp_c, 0)
    net = forcing.absorbed_w_m2 - EMISSIVITY * STEFAN_BOLTZMANN * (result.temp_c + 273.15) ** 4
    net += exchange * (forcing.air_temp_c - result.temp_c)
    net += (FUSION_J_KG * result.frozen_mm - VAPORISATION_J_KG * result.evaporated_mm) / 3600
    # The only error is that of linearising emission: 6 epsilon sigma T² is below 0.032 W/m²K².
    assert (abs(conducted - net) <= 0.032 * np.diff(series_c) ** 2 + 1e-6).all()


def test_one_point_equals_its_row_of_the_batch(random_case):
    forcing, temp_c, stores, result = random_case
    for rows in (slice(index, index + 1) for index in range(0, POINT_COUNT, 20)):
        single = integrate_points(
            SurfaceForcing(*np.array(forcing)[:, rows]), temp_c[rows], SurfaceStores(*np.array(stores)[:, rows])
        )
        np.testing.assert_allclose(single.temp_c, result.temp_c[rows], atol=1e-6)
        np.testing.assert_allclose(single.stores, np.array(result.stores)[:, rows], atol=1e-6)


def test_dry_road_in_equilibrium_keeps_its_temperature():
    assert integrate_equilibrium(-4, dew_point_c=-10).temp_c == pytest.approx(-4)


def test_freezing_water_holds_the_surface_at_zero():
    result = integrate_equilibrium(-0.2, water_mm=0.5, convection=0)
    assert result.temp_c[0, 0] == pytest.approx(0, abs=0.01)
    assert 0 < result.stores.ice_mm[0, 0] < 0.3


@pytest.mark.parametrize(
    ("temp_c", "salt_g_m2", "expected_frozen_mm"),
    # 10% brine freezes at -6.6 °C, and none is liquid below the eutectic temperature.
    [(-6.6, 0, 0.3), (-6.6, 10, 0.21), (-6.6, 40, 0), (-25, 200, 0.3), (2, 0, 0)],
)
def test_water_freezes_until_the_brine_is_concentrated_enough(temp_c, salt_g_m2, expected_frozen_mm):
    result = integrate_equilibrium(temp_c, water_mm=0.3, salt_g_m2=salt_g_m2, convection=0)
    assert result.frozen_mm[0, 0] == pytest.approx(expected_frozen_mm, abs=0.01)


def test_salt_melts_ice_and_cools_the_road():
    result = integrate_equilibrium(-3, ice_mm=0.2, salt_g_m2=20, convection=0)
    assert result.stores.ice_mm[0, 0] == pytest.approx(0, abs=1e-6)
    assert result.temp_c[0, 0] < -3.1


def test_hoar_frost_forms_below_the_frost_point():
    """Air with a frost point of -8 °C has a dew point of -9.0 °C."""
    assert integrate_equilibrium(-8, dew_point_c=-8.5).stores.ice_mm[0, -1] > 0.005
    assert integrate_equilibrium(-8, dew_point_c=-9.3).stores.ice_mm[0, -1] == 0


@pytest.mark.parametrize(
    ("chemical", "temp_c", "expected_percent"),
    [(Chemical.SODIUM_CHLORIDE, -3, 5), (Chemical.SODIUM_CHLORIDE, -16.5, 20), (Chemical.CALCIUM_CHLORIDE, -18.3, 20)],
)
def test_brine_concentration_matches_handbook_freezing_points(chemical, temp_c, expected_percent):
    assert compute_required_concentration(np.array([temp_c]), chemical) == pytest.approx(expected_percent, rel=0.07)
