"""The webhook channel: JSON over HTTP, signed according to the Standard Webhooks specification."""

import base64
import hmac
import time

from roadice.gateway.notifications.channels.http_endpoint import HttpEndpoint
from roadice.gateway.notifications.channels.interface import OutgoingMessage


class WebhookChannel:
    rate_limits = ()

    def __init__(self, url: str, secret: str) -> None:
        self._endpoint, self._secret = HttpEndpoint(url), secret
        self.host = self._endpoint.host

    def send_message(self, message: OutgoingMessage) -> None:
        sent_at = int(time.time())
        headers = {
            "content-type": "application/json",
            "webhook-id": message.id,
            "webhook-timestamp": str(sent_at),
            "webhook-signature": compute_signature(self._secret, message.id, sent_at, message.json_body),
        }
        self._endpoint.post_content(message.json_body.encode(), headers)


def compute_signature(secret: str, message_id: str, sent_at: int, body: str) -> str:
    """Return the value of the `webhook-signature` header: a base64 HMAC-SHA256."""
    key = base64.b64decode(secret.removeprefix("whsec_"))
    return "v1," + base64.b64encode(hmac.digest(key, f"{message_id}.{sent_at}.{body}".encode(), "sha256")).decode()
