"""A minimal WebDriver BiDi client. Playwright needs commands that Firefox ESR lacks, or a patched build."""

import itertools
import json
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.support.gateway import wait_until

# Without DNS and a proxy, Firefox's background services cannot leave the machine.
PREFERENCES = 'user_pref("network.dns.disabled", true); user_pref("network.proxy.type", 0);'


class FirefoxTab:
    """`errors` collects the page's uncaught exceptions."""

    def __init__(self, socket):
        self.errors, self._socket, self._command_ids = [], socket, itertools.count()
        self._send_command("session.new", capabilities={})
        self._send_command("session.subscribe", events=["log.entryAdded"])
        self._context = self._send_command("browsingContext.create", type="tab")["context"]

    def open_url(self, url):
        self._send_command("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate_script(self, expression):
        """Return the value of a JavaScript expression of a primitive type."""
        target = {"context": self._context}
        response = self._send_command("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert response["type"] == "success", response
        return response["result"].get("value")

    def wait_for_text(self, selector, text=""):
        script = f"document.querySelector({json.dumps(selector)})?.textContent.includes({json.dumps(text)})"
        wait_until(lambda: self.errors or self.evaluate_script(script), timeout_s=60)
        assert self.errors == []

    def click_element(self, selector):
        """Click the centre of an element with the mouse."""
        self.wait_for_text(selector)
        [node, *_] = self._send_command(
            "browsingContext.locateNodes", context=self._context, locator={"type": "css", "value": selector}
        )["nodes"]
        origin = {"type": "element", "element": {"sharedId": node["sharedId"]}}
        button_actions = [{"type": name, "button": 0} for name in ("pointerDown", "pointerUp")]
        self._perform_actions("pointer", [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *button_actions])

    def type_text(self, text):
        self._perform_actions("key", [{"type": name, "value": key} for key in text for name in ("keyDown", "keyUp")])

    def _perform_actions(self, device, actions):
        sources = [{"type": device, "id": device, "actions": actions}]
        self._send_command("input.performActions", context=self._context, actions=sources)

    def _send_command(self, method, **parameters):
        command_id = next(self._command_ids)
        self._socket.send(json.dumps({"id": command_id, "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv(timeout=120))).get("id") != command_id:
            if message["params"]["type"] == "javascript" and message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


@contextmanager
def run_firefox(executable, profile_directory):
    """Yield a tab of a headless Firefox."""
    profile_directory.mkdir()
    (profile_directory / "user.js").write_text(PREFERENCES)
    address_file = profile_directory / "WebDriverBiDiServer.json"
    command = [executable, "--headless", "--no-remote", "--profile", profile_directory, "--remote-debugging-port=0"]
    with subprocess.Popen(command) as process:
        try:
            address = json.loads(wait_until(lambda: address_file.exists() and address_file.read_text()))
            with connect(f"ws://{address['ws_host']}:{address['ws_port']}/session", proxy=None) as socket:
                yield FirefoxTab(socket)
        finally:
            process.terminate()
