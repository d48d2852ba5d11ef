"""The group robots of WeCom, DingTalk and Feishu. Each reports a failure as a code in the body of an HTTP 200.

Apprise's plugins are not used: their hosts are fixed, they do not tell a rate limit from a wrong key, the one for
Feishu cannot sign, and the one for WeCom takes any 200 without an error code, such as a proxy's page, for a success.
"""

import base64
import hmac
import time
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import msgspec

from roadice.gateway.notifications.channels.http_endpoint import HttpEndpoint
from roadice.gateway.notifications.channels.interface import DeliveryError, OutgoingMessage, RateLimit

# Even a text message may contain <@user>, <at>, <a href> and [label](url). Full-width forms read the same.
_MARKUP_REPLACEMENTS = str.maketrans(
    {
        "<": "\N{FULLWIDTH LESS-THAN SIGN}",
        ">": "\N{FULLWIDTH GREATER-THAN SIGN}",
        "@": "\N{FULLWIDTH COMMERCIAL AT}",
    }
)


class _ChatRobot:
    """`mentions` are the group members whom a message that needs an acknowledgement mentions."""

    rate_limits: tuple[RateLimit, ...]
    _MAX_TEXT_BYTES: ClassVar[int]
    _CODE_KEY: ClassVar[str] = "errcode"
    _MESSAGE_KEY: ClassVar[str] = "errmsg"
    _PAUSES_S: ClassVar[Mapping[int, float]]  # by the code of a rate limit
    _PERMANENT_CODES: ClassVar[frozenset[int]]  # any other code is retried

    def __init__(self, url: str, secret: str, mentions: Sequence[str]) -> None:
        self._endpoint, self._secret, self._mentions = HttpEndpoint(url), secret, list(mentions)
        self.host = self._endpoint.host

    def send_message(self, message: OutgoingMessage) -> None:
        text = message.fit_text(lambda text: len(text.encode()) <= self._MAX_TEXT_BYTES, _escape_markup)
        payload, query = self._build_request(text, self._mentions if message.is_urgent else [])
        result = self._endpoint.call_api(msgspec.json.encode(payload), self._CODE_KEY, query=query)
        code = int(result[self._CODE_KEY])
        if code:
            raise DeliveryError(
                f"{self._CODE_KEY} {code}: {result.get(self._MESSAGE_KEY, '')}",
                is_permanent=code in self._PERMANENT_CODES,
                retry_after_s=self._PAUSES_S.get(code, 0),
            )

    def _build_request(self, text: str, mentions: list[str]) -> tuple[dict[str, Any], dict[str, str]]:
        """Return the JSON body and the additional query parameters."""
        raise NotImplementedError


class WeComChannel(_ChatRobot):
    rate_limits = (RateLimit(20, 60),)
    _MAX_TEXT_BYTES = 2048
    _PAUSES_S: ClassVar = {45009: 60}
    _PERMANENT_CODES = frozenset({93000})  # an invalid key

    def _build_request(self, text: str, mentions: list[str]) -> tuple[dict[str, Any], dict[str, str]]:
        return {"msgtype": "text", "text": {"content": text, "mentioned_mobile_list": mentions}}, {}


class DingTalkChannel(_ChatRobot):
    rate_limits = (RateLimit(20, 60),)
    _MAX_TEXT_BYTES = 8000  # of a request's 20,000: JSON escaping may double them, and mentions follow
    _PAUSES_S: ClassVar = {130101: 600, 410100: 600}  # a robot that exceeds its rate is blocked for 10 minutes
    _PERMANENT_CODES = frozenset({300001, 300005, 310000})  # an unknown token; a wrong signature, keyword or address

    def _build_request(self, text: str, mentions: list[str]) -> tuple[dict[str, Any], dict[str, str]]:
        content = " ".join([text, *(f"@{mobile}" for mobile in mentions)])
        payload = {"msgtype": "text", "text": {"content": content}, "at": {"atMobiles": mentions, "isAtAll": False}}
        timestamp_ms = str(time.time_ns() // 1_000_000)
        signature = _compute_hmac(self._secret, f"{timestamp_ms}\n{self._secret}")
        return payload, {"timestamp": timestamp_ms, "sign": signature} if self._secret else {}


class FeishuChannel(_ChatRobot):
    rate_limits = (RateLimit(100, 60), RateLimit(5, 1))
    _MAX_TEXT_BYTES = 8000  # of a request's 20 KB, as for DingTalk
    _CODE_KEY, _MESSAGE_KEY = "code", "msg"
    _PAUSES_S: ClassVar = {11232: 30}
    _PERMANENT_CODES = frozenset({19001, 19021, 19022, 19024})  # a wrong token, signature, address or keyword

    def _build_request(self, text: str, mentions: list[str]) -> tuple[dict[str, Any], dict[str, str]]:
        content = " ".join([text, *(f'<at user_id="{user_id}"></at>' for user_id in mentions)])
        payload: dict[str, Any] = {"msg_type": "text", "content": {"text": content}}
        if self._secret:
            timestamp = str(int(time.time()))
            payload |= {"timestamp": timestamp, "sign": _compute_hmac(f"{timestamp}\n{self._secret}", "")}
        return payload, {}


def _escape_markup(text: str) -> str:
    return text.translate(_MARKUP_REPLACEMENTS).replace("](", "] (")


def _compute_hmac(key: str, message: str) -> str:
    return base64.b64encode(hmac.digest(key.encode(), message.encode(), "sha256")).decode()
