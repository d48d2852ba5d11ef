import base64
import json

import pytest
from pydantic import ValidationError

from roadice.cluster.settings import Settings
from roadice.cluster.settings.notifications import MIN_SIGNING_KEY_BYTES


def encode_key(byte_count):
    return base64.b64encode(bytes(byte_count)).decode()


def test_field_uses_its_external_name_in_the_environment_and_in_json(monkeypatch):
    monkeypatch.setenv("ROADICE_PATIENCE_S", "3")
    assert Settings().round_timeout_s == 3
    settings_json = Settings(round_timeout_s=2).model_dump_json()
    assert json.loads(settings_json)["patience_s"] == Settings.model_validate_json(settings_json).round_timeout_s == 2


@pytest.mark.parametrize("url", ["http://host", "https://user:key@my_host:8443/a?b={c}|d", "http://[::1]:80/"])
def test_valid_webhook_url_is_kept_verbatim(url):
    assert [secret.get_secret_value() for secret in Settings(webhooks=url).webhooks] == [url]


@pytest.mark.parametrize(
    "url", ["secret", "ftp://secret", "http:/secret", "http:///secret", "http://secret:99999", "http://secret/a b"]
)
def test_invalid_webhook_url_is_refused_without_being_quoted(url):
    with pytest.raises(ValidationError, match="URL 2 is invalid") as error:
        Settings(webhooks=["http://host", url])
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("secret", [encode_key(MIN_SIGNING_KEY_BYTES), "whsec_" + encode_key(32)])
def test_valid_webhook_secret_is_kept_verbatim(secret):
    assert Settings(webhook_secret=secret).webhook_secret.get_secret_value() == secret


@pytest.mark.parametrize(
    "secret", [encode_key(MIN_SIGNING_KEY_BYTES - 1), encode_key(32).rstrip("="), "pass word " * 8, "密" * 32]
)
def test_invalid_webhook_secret_is_refused(secret):
    with pytest.raises(ValidationError, match="24 bytes in base64"):
        Settings(webhook_secret=secret)
