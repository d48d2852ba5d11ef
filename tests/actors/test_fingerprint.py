from roadice.actors.fingerprint import FLEET_SETTINGS, compute_deployment_fingerprint, serialize_fleet_settings
from roadice.cluster.settings import Settings

STORE_URL = "redis://localhost"


def test_fleet_settings_are_fields():
    """Pydantic ignores an unknown name in `include`, so the actors would silently use the default."""
    assert Settings.model_fields.keys() >= FLEET_SETTINGS


def test_gateway_settings_reach_neither_ray_nor_the_fingerprint():
    gateway_settings = Settings(store=STORE_URL, grpc_port=1, write_tokens="x" * 16, data_dir="other")
    fleet_settings = Settings.model_validate_json(serialize_fleet_settings(gateway_settings))
    assert not fleet_settings.write_tokens
    assert (
        len(set(map(compute_deployment_fingerprint, [gateway_settings, fleet_settings, Settings(store=STORE_URL)])))
        == 1
    )


def test_fleet_setting_changes_the_fingerprint():
    default, changed = Settings(store=STORE_URL), Settings(store=STORE_URL, stations_per_actor=2)
    assert compute_deployment_fingerprint(default) != compute_deployment_fingerprint(changed)
