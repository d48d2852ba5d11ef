"""Mock receivers on loopback. Each enforces its service's signature, size and rate as the service documents them."""

import base64
import email
import email.policy
import hashlib
import hmac
import json
import socket
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, urlsplit

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from standardwebhooks import Webhook, WebhookVerificationError

SECRET_FRAGMENT = "s3cret"  # a substring of every secret but WEBHOOK_SECRET
ROBOT_KEY, SIGNING_SECRET, PASSWORD = "s3cret-robot-key", "SECs3cret-signing", "s3cret-password"
WEBHOOK_SECRET = "whsec_" + base64.b64encode(b"a key for these tests, no other").decode()
CONSOLE_URL = "https://console.example"


class Reply(NamedTuple):
    status: int = 200
    body: object = ""  # text, or a value to send as JSON
    headers: tuple = ()


class Rejection(Exception):
    """The argument is the JSON body of a response with the status 200."""


class MockServices(ThreadingHTTPServer):
    """The first segment of a path names the service, and the second a receiver of the test's choice."""

    def __init__(self, ssl_context=None):
        super().__init__(("127.0.0.1", 0), MockHandler)
        if ssl_context:
            self.socket = ssl_context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if ssl_context else 'http'}://127.0.0.1:{self.server_port}"
        self.texts = defaultdict(list)  # by receiver: what it accepted; for a webhook, the parsed body
        self.payloads = defaultdict(list)
        self.request_times = defaultdict(list)
        self.webhook_ids = defaultdict(list)
        self.webhook_secrets = defaultdict(lambda: WEBHOOK_SECRET)
        # By receiver: a function of the request's body, which returns a Reply, "disconnect", or None to go on.
        self.faults = {}

    def get_url(self, service, name):
        suffix = {"wecom": "?key=", "dingtalk": "?access_token=", "feishu": "/", "webhook": "?key="}[service]
        return f"{self.url}/{service}/{name}{suffix}{ROBOT_KEY}"

    def format_receiver(self, name, service, extra_lines=""):
        """Return a receiver's table for the notification file."""
        if service == "sms":
            url = f"smseagle://{ROBOT_KEY}@127.0.0.1:{self.server_port}/+37060000000"
        else:
            url = self.get_url(service, name)
        secret = {"dingtalk": SIGNING_SECRET, "feishu": SIGNING_SECRET, "webhook": self.webhook_secrets[name]}
        secret_line = f'secret = "{secret[service]}"\n' if service in secret else ""
        return f'[receiver.{name}]\ntype = "{service}"\nurl = "{url}"\n{secret_line}{extra_lines}\n'

    def format_aliyun_account(self):
        return (
            f'[aliyun_sms]\nurl = "{self.url}/aliyun/aliyun"\naccess_key_id = "{ROBOT_KEY}"\n'
            f'access_key_secret = "{SIGNING_SECRET}"\nsign_name = "公路局"\ntemplate_code = "SMS_1"\n'
        )

    def list_webhook_events(self, name):
        return [(message["data"]["road"], message["type"]) for message in self.texts[name]]


class MockHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        url, self.body = urlsplit(self.path), self.rfile.read(int(self.headers["content-length"]))
        segments = url.path.split("/")
        service, self.name = ("smseagle", "sms") if "jsonrpc" in url.path else segments[1:3]
        self.query, self.last_segment = dict(parse_qsl(url.query)), segments[-1]
        self.server.request_times[self.name].append(time.time())
        reply = self.server.faults.get(self.name, lambda _: None)(self.body)
        if reply == "disconnect":
            return
        try:
            reply = reply or getattr(self, f"handle_{service}")()
        except Rejection as rejection:
            reply = Reply(200, rejection.args[0])
        content = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        for name, value in (*reply.headers, ("content-length", len(content))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def handle_webhook(self):
        try:
            message = Webhook(self.server.webhook_secrets[self.name]).verify(self.body, dict(self.headers))
        except WebhookVerificationError:
            return Reply(401)
        self.server.webhook_ids[self.name].append(self.headers["webhook-id"])
        return self.accept_message(message, message, "")

    def handle_wecom(self):
        payload = json.loads(self.body)
        text = payload[payload["msgtype"]]["content"]
        require_condition(self.query.get("key") == ROBOT_KEY, errcode=93000, errmsg="invalid webhook url")
        require_condition(self.count_requests(60) <= 20, errcode=45009, errmsg="api freq out of limit")
        require_condition(len(text.encode()) <= 2048, errcode=40058, errmsg="text.content exceed max length 2048")
        return self.accept_message(payload, text, {"errcode": 0, "errmsg": "ok"})

    def handle_dingtalk(self):
        payload, timestamp = json.loads(self.body), self.query.get("timestamp", "0")
        signature = compute_signature(SIGNING_SECRET, f"{timestamp}\n{SIGNING_SECRET}", hashlib.sha256)
        require_condition(self.query.get("access_token") == ROBOT_KEY, errcode=300001, errmsg="token is not exist")
        require_condition(abs(int(timestamp) / 1000 - time.time()) < 3600, errcode=310000, errmsg="invalid timestamp")
        require_condition(self.query.get("sign") == signature, errcode=310000, errmsg="sign not match")
        require_condition(self.count_requests(60) <= 20, errcode=130101, errmsg="send too fast")
        require_condition(len(self.body) <= 20_000, errcode=460101, errmsg="message too long")
        return self.accept_message(payload, payload[payload["msgtype"]]["content"], {"errcode": 0, "errmsg": "ok"})

    def handle_feishu(self):
        payload = json.loads(self.body)
        timestamp = payload.get("timestamp", "0")
        is_signed = payload.get("sign") == compute_signature(f"{timestamp}\n{SIGNING_SECRET}", "", hashlib.sha256)
        require_condition(self.last_segment == ROBOT_KEY, code=19001, msg="incoming webhook access token invalid")
        require_condition(is_signed and abs(int(timestamp) - time.time()) < 3600, code=19021, msg="sign match fail")
        require_condition(
            self.count_requests(60) <= 100 and self.count_requests(1) <= 5, code=11232, msg="frequency limited"
        )
        require_condition(len(self.body) <= 20_000, code=9499, msg="Bad Request")
        return self.accept_message(payload, payload["content"][payload["msg_type"]], {"code": 0, "msg": "success"})

    def handle_aliyun(self):
        parameters = dict(parse_qsl(self.body.decode()))
        signature, variables = parameters.pop("Signature"), json.loads(parameters["TemplateParam"])
        query = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(parameters.items()))
        if signature != compute_signature(f"{SIGNING_SECRET}&", f"POST&%2F&{quote(query, safe='')}", hashlib.sha1):
            return Reply(400, {"Code": "SignatureDoesNotMatch", "Message": f"the string to sign is {query}"})
        require_condition(all(0 < len(value) <= 35 for value in variables.values()), Code="isv.PARAM_LENGTH_LIMIT")
        require_condition("://" not in parameters["TemplateParam"], Code="isv.PARAM_NOT_SUPPORT_URL")
        return self.accept_message(parameters, " ".join(variables.values()), {"Code": "OK", "Message": "OK"})

    def handle_smseagle(self):
        payload = json.loads(self.body)
        is_authorised = payload["params"]["access_token"] == ROBOT_KEY
        require_condition(is_authorised, result={"error_text": "Invalid login or password", "status": "error"})
        return self.accept_message(payload, payload["params"]["message"], {"result": {"status": "ok"}})

    def count_requests(self, window_s):
        return sum(time.time() - received_at < window_s for received_at in self.server.request_times[self.name])

    def accept_message(self, payload, text, response_body):
        self.server.payloads[self.name].append(payload)
        self.server.texts[self.name].append(text)
        return Reply(200, response_body)

    def log_message(self, *_):
        pass


class Mailbox:
    """The handler of a real SMTP server, which requires a login and knows no user named "nobody"."""

    def __init__(self, port):
        self.port, self.messages = port, []

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address.startswith("nobody@"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        self.messages.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
        )
        return "250 OK"

    def format_account(self, security="none"):
        return (
            f'[smtp]\nhost = "127.0.0.1"\nport = {self.port}\nsecurity = "{security}"\nuser = "roadice"\n'
            f'password = "{PASSWORD}"\nfrom = "roadice@agency.example"\n'
        )


def require_condition(condition, **error_body):
    if not condition:
        raise Rejection(error_body)


def compute_signature(key, message, digest):
    return base64.b64encode(hmac.new(key.encode(), message.encode(), digest).digest()).decode()


@contextmanager
def run_mock_services(ssl_context=None):
    with MockServices(ssl_context) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def run_smtp_server(ssl_context=None):
    """Yield a Mailbox. With `ssl_context`, the server requires STARTTLS."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        mailbox = Mailbox(listener.getsockname()[1])
    controller = Controller(
        mailbox,
        hostname="127.0.0.1",
        port=mailbox.port,
        server_hostname="localhost",
        ready_timeout=30,
        tls_context=ssl_context,
        require_starttls=bool(ssl_context),
        auth_require_tls=bool(ssl_context),
        authenticator=lambda *arguments: AuthResult(success=arguments[-1].password == PASSWORD.encode(), handled=False),
    )
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()


def write_notification_file(directory, *tables, top_level=""):
    path = directory / "notifications.toml"
    path.write_text("\n".join([f'console_url = "{CONSOLE_URL}"', top_level, *tables]), encoding="utf-8")
    return path


def run_delivery_round(gateway):
    """Do once, on this thread, what the gateway's notification workers do periodically."""
    outbox = gateway.alert_service.outbox
    gateway.cache.refresh_from_store()
    outbox.escalate_alerts(gateway.alert_service.list_open_alerts)
    for sender in outbox.create_senders():
        sender.send_due_deliveries(threading.Event())
