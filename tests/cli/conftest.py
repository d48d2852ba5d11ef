import pytest


@pytest.fixture
def rules_path(tmp_path):
    """A rule file that makes station SIM02 RED at any plausible temperature, under the name "Inspection"."""
    path = tmp_path / "rules.toml"
    path.write_text('[[rule]]\nname = "Inspection"\nlevel = "red"\nstations = ["SIM02"]\nsurface_temp_below_c = 40\n')
    return path
