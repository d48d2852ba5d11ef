"""SMS through Alibaba Cloud, for which Apprise has no plugin. Mainland China allows only approved templates."""

import base64
import hmac
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

import msgspec

from roadice.gateway.notifications.channels.http_endpoint import HttpEndpoint
from roadice.gateway.notifications.channels.interface import ELLIPSIS, DeliveryError, OutgoingMessage
from roadice.gateway.notifications.routing.receiver_config import AliyunAccountConfig

MAX_VARIABLE_CHARS = 35
_RATE_LIMIT_PAUSE_S = 60
_RATE_LIMIT_CODES = ("isv.BUSINESS_LIMIT_CONTROL", "Throttling")
_TRANSIENT_CODES = (*_RATE_LIMIT_CODES, "isp.SYSTEM_ERROR")


class AliyunSmsChannel:
    """Sends the template variables `headline`, `location` and `advice`. A variable may not contain a link."""

    # The service enforces its daily quota. Counting attempts here would let the retries of an outage exhaust it.
    rate_limits = ()

    def __init__(self, account: AliyunAccountConfig, phone: str) -> None:
        self._account, self._phone = account, phone
        self._endpoint = HttpEndpoint(account.url.get_secret_value())
        self.host = self._endpoint.host

    def send_message(self, message: OutgoingMessage) -> None:
        account, text = self._account, message.text
        variables = {"headline": text.headline, "location": text.location, "advice": text.advice}
        parameters = {
            "AccessKeyId": account.access_key_id.get_secret_value(),
            "Action": "SendSms",
            "Format": "JSON",
            "OutId": message.id,
            "PhoneNumbers": self._phone,
            "SignName": account.sign_name,
            "SignatureMethod": "HMAC-SHA1",
            "SignatureNonce": str(uuid.uuid4()),
            "SignatureVersion": "1.0",
            "TemplateCode": account.template_code,
            "TemplateParam": msgspec.json.encode(
                {key: _fit_variable(value) for key, value in variables.items()}
            ).decode(),
            "Timestamp": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
            "Version": "2017-05-25",
        }
        parameters["Signature"] = compute_rpc_signature(
            "POST", parameters, account.access_key_secret.get_secret_value()
        )
        result = self._endpoint.call_api(
            urlencode(parameters, quote_via=quote).encode(), "Code", content_type="application/x-www-form-urlencoded"
        )
        code = str(result["Code"])
        if code != "OK":  # `Message` is omitted, since it may quote the request
            raise DeliveryError(
                f"Code {code}",
                is_permanent=not code.startswith(_TRANSIENT_CODES),
                retry_after_s=_RATE_LIMIT_PAUSE_S if code.startswith(_RATE_LIMIT_CODES) else 0,
            )


def compute_rpc_signature(method: str, parameters: Mapping[str, str], secret: str) -> str:
    """Return version 1.0 of the signature of Alibaba Cloud's RPC APIs."""
    query = urlencode(sorted(parameters.items()), quote_via=quote)
    string_to_sign = f"{method}&%2F&{quote(query, safe='')}"
    return base64.b64encode(hmac.digest(f"{secret}&".encode(), string_to_sign.encode(), "sha1")).decode()


def _fit_variable(value: str) -> str:
    if len(value) <= MAX_VARIABLE_CHARS:
        return value or "-"
    kept = value[: MAX_VARIABLE_CHARS - 1]
    return kept.rstrip("0123456789.:+") + ELLIPSIS  # part of a number would mislead
