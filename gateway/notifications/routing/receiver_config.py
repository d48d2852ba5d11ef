"""The tables of the notification file that describe receivers and their accounts."""

import os
import re
import unicodedata
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, model_validator

from roadice.cluster.settings.notifications import validate_http_url, validate_signing_secret

MAX_MENTIONS = 20
_VARIABLE_PATTERN = re.compile(r"\$\{(\w+)\}")


def normalise_keyword(value: object) -> object:
    """Accept a keyword in any case, and in the full-width letters of a Chinese input method."""
    return unicodedata.normalize("NFKC", value).strip().lower() if isinstance(value, str) else value


def wrap_in_list(value: object) -> object:
    """Accept one value where a list is expected."""
    return [value] if isinstance(value, str | int | dict) else value


def _expand_variables(value: object) -> object:
    """Replace each ${NAME} by that environment variable."""

    def get_variable(match: re.Match[str]) -> str:
        if not (text := os.environ.get(match[1], "").strip()):
            raise ValueError(f"the environment variable {match[1]} is not set")
        return text

    return _VARIABLE_PATTERN.sub(get_variable, value.strip()) if isinstance(value, str) else value


def _normalise_phone(value: object) -> object:
    return re.sub(r"[\s()-]", "", unicodedata.normalize("NFKC", str(value)))


Language = Annotated[Literal["en", "zh"], BeforeValidator(normalise_keyword)]
SecretText = Annotated[SecretStr, Field(min_length=1), BeforeValidator(_expand_variables)]
SecretUrl = Annotated[SecretText, AfterValidator(validate_http_url)]
PhoneNumber = Annotated[str, Field(pattern=r"^\+?[0-9]{5,20}$"), BeforeValidator(_normalise_phone)]
EmailAddress = Annotated[str, Field(pattern=r"^[A-Za-z0-9._%+'-]+@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+$")]
FeishuUserId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class ConfigTable(BaseModel):
    """A table of the notification file. A misspelt key is an error, and no error quotes a value."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, str_strip_whitespace=True)

    def list_secrets(self) -> list[str]:
        return [value.get_secret_value() for _, value in self if isinstance(value, SecretStr)]


class SmtpConfig(ConfigTable):
    host: str = Field(pattern=r"^[A-Za-z0-9.:_-]+$")
    port: int | None = Field(None, ge=1, le=65535)  # by default 587, 465 or 25, according to `security`
    security: Annotated[Literal["starttls", "tls", "none"], BeforeValidator(normalise_keyword)] = "starttls"
    user: str | None = None
    password: SecretText | None = None
    sender: EmailAddress = Field(alias="from")

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        if bool(self.user) != bool(self.password):
            raise ValueError("user and password must be given together")
        return self


class AliyunAccountConfig(ConfigTable):
    url: SecretUrl  # there is no default, so that nothing is contacted unless it is named
    access_key_id: SecretText
    access_key_secret: SecretText
    sign_name: str = Field(min_length=1)
    template_code: str = Field(min_length=1)


class _BaseReceiverConfig(ConfigTable):
    language: Language | None = None  # by default the file's
    follow_ups: bool = True  # whether it gets the messages about an alert that need no acknowledgement


class WebhookConfig(_BaseReceiverConfig):
    type: Literal["webhook"]
    url: SecretUrl
    secret: Annotated[SecretText, AfterValidator(validate_signing_secret)]


class WeComConfig(_BaseReceiverConfig):
    type: Literal["wecom"]
    url: SecretUrl
    mention: Annotated[tuple[PhoneNumber, ...], BeforeValidator(wrap_in_list)] = Field((), max_length=MAX_MENTIONS)


class DingTalkConfig(_BaseReceiverConfig):
    type: Literal["dingtalk"]
    url: SecretUrl
    secret: SecretText | None = None
    mention: Annotated[tuple[PhoneNumber, ...], BeforeValidator(wrap_in_list)] = Field((), max_length=MAX_MENTIONS)


class FeishuConfig(_BaseReceiverConfig):
    type: Literal["feishu"]
    url: SecretUrl
    secret: SecretText | None = None
    mention: Annotated[tuple[FeishuUserId, ...], BeforeValidator(wrap_in_list)] = Field((), max_length=MAX_MENTIONS)


class EmailConfig(_BaseReceiverConfig):
    type: Literal["email"]
    address: EmailAddress


class AppriseSmsConfig(_BaseReceiverConfig):
    type: Literal["sms"]
    url: SecretText
    max_chars: int = Field(320, ge=160, le=1600)
    follow_ups: bool = False


class AliyunSmsConfig(_BaseReceiverConfig):
    type: Literal["aliyun_sms"]
    phone: PhoneNumber
    follow_ups: bool = False


def _normalise_type(table: object) -> object:
    return table | {"type": normalise_keyword(table["type"])} if isinstance(table, dict) and "type" in table else table


ReceiverConfig = Annotated[
    WebhookConfig | WeComConfig | DingTalkConfig | FeishuConfig | EmailConfig | AppriseSmsConfig | AliyunSmsConfig,
    Field(discriminator="type"),
    BeforeValidator(_normalise_type),
]
