"""Each channel against a mock of its service, and e-mail against a real SMTP server."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadice.cluster.tables.outbox import OUTBOX, MessageText
from roadice.cluster.tables.stations import STATIONS
from roadice.gateway.notifications.channels.aliyun_sms import compute_rpc_signature
from roadice.gateway.notifications.channels.interface import OutgoingMessage
from roadice.models.domain.station import Station
from tests.support.alerts import load_alert_scenario
from tests.support.gateway import NOW, create_step_forecast, publish_forecasts
from tests.support.receivers import (
    CONSOLE_URL,
    PASSWORD,
    ROBOT_KEY,
    SECRET_FRAGMENT,
    SIGNING_SECRET,
    Reply,
    run_delivery_round,
    run_mock_services,
    run_smtp_server,
)

ROBOTS = ("wecom", "dingtalk", "feishu")
EMAIL_RECEIVER = '[receiver.mail]\ntype = "email"\naddress = "duty@agency.example"'
ALIYUN_RECEIVER = '[receiver.aliyun]\ntype = "aliyun_sms"\nphone = "138 0000 0000"'


def deliver_first_alert(create_gateway, names, *tables, top_level=""):
    """Raise G1's alert, make one attempt for each receiver in `names`, and return the deliveries that remain."""
    gateway = load_alert_scenario(create_gateway(*tables, f"[[route]]\nto = {list(names)}", top_level=top_level))
    run_delivery_round(gateway)
    return list(OUTBOX.get_all(gateway.store).values())


@pytest.mark.parametrize("service", [*ROBOTS, "sms"])
@pytest.mark.parametrize(("language", "advice"), [("en", "Start salting by 19:49"), ("zh", "最迟 19:49 开始撒盐")])
def test_message_has_the_language_kilometres_times_and_link(create_gateway, services, service, language, advice):
    table = services.format_receiver(service, service, f'language = "{language}"')
    assert deliver_first_alert(create_gateway, [service], table) == []
    text = " ".join(services.texts[service])
    for part in ("G1", "10", "20:49", advice, f"roadice 01-15 18:00 {CONSOLE_URL}/"):
        assert part in text
    assert text.startswith({"en": "[Exercise] [Orange]", "zh": "【演练】【橙色】"}[language])
    assert len(text) <= 320


def test_aliyun_sms_gets_template_variables(create_gateway, services):
    tables = services.format_aliyun_account(), ALIYUN_RECEIVER
    assert deliver_first_alert(create_gateway, ["aliyun"], *tables, top_level='language = "zh"') == []
    assert services.payloads["aliyun"][0]["PhoneNumbers"] == "13800000000"
    assert all(part in services.texts["aliyun"][0] for part in ("G1", "20:49", "最迟 19:49 开始撒盐"))


def test_aliyun_signature_matches_its_published_example():
    parameters = {
        **{"AccessKeyId": "testId", "Action": "SendSms", "Format": "XML", "OutId": "123"},
        **{"PhoneNumbers": "15300000001", "RegionId": "cn-hangzhou", "SignName": "阿里云短信测试专用"},
        **{"SignatureMethod": "HMAC-SHA1", "SignatureNonce": "45e25e9b-0a6f-4070-8c85-2956eda1b466"},
        **{"SignatureVersion": "1.0", "TemplateCode": "SMS_71390007", "TemplateParam": '{"customer":"test"}'},
        **{"Timestamp": "2017-07-12T02:42:19Z", "Version": "2017-05-25"},
    }
    assert compute_rpc_signature("GET", parameters, "testSecret") == "zJDF+Lrzhj/ThnlvIToysFRq6t4="


@pytest.mark.parametrize(
    ("service", "wrong_value", "error", "is_permanent"),
    [
        ("wecom", ROBOT_KEY, "errcode 93000", True),
        ("dingtalk", ROBOT_KEY, "errcode 300001", True),
        ("dingtalk", SIGNING_SECRET, "sign not match", True),
        ("feishu", SIGNING_SECRET, "code 19021", True),
        ("sms", ROBOT_KEY, "Invalid login", False),
        ("aliyun", SIGNING_SECRET, "SignatureDoesNotMatch", True),
    ],
)
def test_error_in_the_response_body_is_a_failure(
    create_gateway, services, log_stream, service, wrong_value, error, is_permanent
):
    is_aliyun = service == "aliyun"
    table = (
        services.format_aliyun_account() + ALIYUN_RECEIVER if is_aliyun else services.format_receiver(service, service)
    )
    [delivery] = deliver_first_alert(create_gateway, [service], table.replace(wrong_value, f"{wrong_value}x"))
    assert error in delivery.last_error
    assert error in log_stream.getvalue()
    assert bool(delivery.failed_at) == is_permanent
    assert SECRET_FRAGMENT not in log_stream.getvalue() + repr(delivery)


@pytest.mark.parametrize("service", ROBOTS)
@pytest.mark.parametrize("body", ["<html>Sign in to the proxy</html>", "", {}, [], "x" * 100_000], ids=range(5))
def test_status_200_without_a_result_code_is_retried(create_gateway, services, service, body):
    services.faults[service] = lambda _: Reply(200, body)
    [delivery] = deliver_first_alert(create_gateway, [service], services.format_receiver(service, service))
    assert (delivery.attempt_count, delivery.failed_at) == (1, None)


def test_urgent_message_mentions_the_configured_members(create_gateway, services):
    mentions = {"wecom": 13800000000, "dingtalk": '"138-0000-0000"', "feishu": '["ou_1"]'}
    tables = (services.format_receiver(name, name, f"mention = {mention}") for name, mention in mentions.items())
    deliver_first_alert(create_gateway, ROBOTS, *tables)
    assert services.payloads["wecom"][0]["text"]["mentioned_mobile_list"] == ["13800000000"]
    assert services.payloads["dingtalk"][0]["at"]["atMobiles"] == ["13800000000"]
    assert services.texts["feishu"][0].endswith('<at user_id="ou_1"></at>')


def test_names_stay_text_in_chat_messages_and_mail_headers(create_gateway, services, mailbox):
    road = '<at user_id="all"><@all>[a](b) =?utf-8?b?QQ==?= {x} \N{RIGHT-TO-LEFT OVERRIDE}\r\nBcc: x@agency.example'
    tables = [mailbox.format_account(), EMAIL_RECEIVER, *(services.format_receiver(name, name) for name in ROBOTS)]
    gateway = create_gateway(*tables, f"[[route]]\nto = {[*ROBOTS, 'mail']}")
    # Registration refuses control characters, but an earlier release may have stored them.
    gateway.apply_write(STATIONS.commit_value, "a", Station("a", 38, 116, "A", road, 1))
    publish_forecasts(gateway, create_step_forecast("a", 60), now=NOW)
    gateway.alert_service.evaluate_alerts()
    run_delivery_round(gateway)
    for name in ROBOTS:
        [text] = services.texts[name]
        assert not any(markup in text for markup in ("<", "@", "](", "\r", "\N{RIGHT-TO-LEFT OVERRIDE}"))
        assert text.count("\n") == 1
    [(recipients, message)] = mailbox.messages
    assert (recipients, message["bcc"], message.get_content_type()) == (["duty@agency.example"], None, "text/plain")
    assert all(part in message["subject"] for part in ("utf-8?b?QQ", "{x} Bcc:"))


def test_email_is_sent_in_chinese(create_gateway, mailbox):
    tables = mailbox.format_account(), EMAIL_RECEIVER
    assert deliver_first_alert(create_gateway, ["mail"], *tables, top_level='language = "zh"') == []
    [(_, message)] = mailbox.messages
    assert message["subject"].startswith("【演练】【橙色】G1")
    assert "最迟 19:49 开始撒盐" in message.get_content()


@pytest.mark.parametrize(("old", "new", "reply_code"), [(PASSWORD, f"{PASSWORD}x", "535"), ("duty@", "nobody@", "550")])
def test_smtp_rejection_is_permanent_and_names_its_code(create_gateway, mailbox, old, new, reply_code):
    tables = (mailbox.format_account() + EMAIL_RECEIVER).replace(old, new)
    [delivery] = deliver_first_alert(create_gateway, ["mail"], tables)
    assert reply_code in delivery.last_error
    assert delivery.failed_at


@pytest.mark.parametrize("is_trusted", [True, False])
def test_https_and_starttls_verify_the_certificate(create_gateway, tls, monkeypatch, is_trusted):
    context, authority_path = tls
    if is_trusted:
        monkeypatch.setenv("SSL_CERT_FILE", authority_path)
    with run_mock_services(context) as services, run_smtp_server(context) as mailbox:
        tables = services.format_receiver("hook", "webhook"), mailbox.format_account("starttls"), EMAIL_RECEIVER
        remaining = deliver_first_alert(create_gateway, ["hook", "mail"], *tables)
    assert len(services.texts["hook"]) == len(mailbox.messages) == int(is_trusted)
    assert ["CERTIFICATE_VERIFY_FAILED" in item.last_error for item in remaining] == ([] if is_trusted else [True] * 2)


@given(st.text(), st.integers(20, 80))
def test_fitted_text_keeps_the_start_and_the_link_within_the_limit(body, max_bytes):
    message = OutgoingMessage("id", "", MessageText(body, ""), "link")
    text = message.fit_text(lambda text: len(text.encode()) <= max_bytes)
    assert len(text.encode()) <= max_bytes
    assert text == f"{body}\nlink" or (text.endswith("…\nlink") and body.startswith(text.removesuffix("…\nlink")))
