"""Every query of the dashboard and the rules, against a real Prometheus that scrapes the demo."""

import json
import math
import re
import subprocess
from contextlib import ExitStack, contextmanager

import grpc
import httpx
import pytest

from roadice.cluster.archive.location import set_archive_url
from roadice.cluster.settings import Settings
from roadice.feeds.schema.mapping import load_mapping
from roadice.feeds.sources.directory_watcher import DirectoryWatcher
from roadice.gateway.application import Gateway
from roadice.gateway.feed_runner import run_feeds
from roadice.gateway.server import run_servers
from tests.k8s.manifests import K8S, find_tool, list_alert_rules, load_rule_spec
from tests.support.gateway import CLI_COMMAND, FREE_PORT_OPTIONS, wait_until

pytestmark = pytest.mark.slow

DASHBOARD = json.loads((K8S / "monitoring/dashboard.json").read_text())
VARIABLES = {"$namespace": "roadice", "$__rate_interval": "5m"}
SELECTOR = re.compile(r"\b(?:roadice_\w+|process_\w+|up\b)(?:\{[^}]*\})?")
FAILED_CALLS = re.compile(r'\{code=~"(.+)"\}')


@contextmanager
def start_process(log, *command):
    """Start the command, and yield a function that waits for a pattern in its output."""
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:

        def search_log(pattern):
            text = log.read_text()
            assert process.poll() is None, text
            return re.search(pattern, text)

        try:
            yield lambda pattern: wait_until(lambda: search_log(pattern), 400)
        finally:
            process.terminate()


def build_scrape_job(name, url, keep):
    target = {"targets": [url.removeprefix("http://")], "labels": {"namespace": "roadice"}}
    relabel_rule = {"source_labels": ["__name__"], "regex": keep, "action": "keep"}
    return {"job_name": name, "static_configs": [target], "metric_relabel_configs": [relabel_rule]}


@pytest.fixture
def prometheus(tmp_path, store):
    """A Prometheus that scrapes the demo, and a second gateway for the feeds and archive that the demo lacks."""
    program = find_tool("prometheus")
    with ExitStack() as stack:
        (tmp_path / "inbox").mkdir()
        (tmp_path / "weather").mkdir()
        set_archive_url(store.get_backend(), str(tmp_path / "archive"))
        feed_gateway = Gateway(Settings(grpc_port=0, http_port=0, weather_directory=tmp_path / "weather"), store)
        stack.enter_context(run_feeds(feed_gateway, [DirectoryWatcher(tmp_path / "inbox", load_mapping(None))]))
        feeds = stack.enter_context(run_servers(feed_gateway)).http
        wait_for_demo_log = stack.enter_context(
            start_process(tmp_path / "demo.log", *CLI_COMMAND, "demo", "--size=4", "--speed=2400", *FREE_PORT_OPTIONS)
        )
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": ["rules.json"],
            "scrape_configs": [
                build_scrape_job("roadice", wait_for_demo_log(r"console is at (\S+)\n")[1], ".+"),
                build_scrape_job("feeds", feeds, "roadice_(feed|weather_feed|archive)_.+"),
            ],
        }
        (tmp_path / "rules.json").write_text(json.dumps(load_rule_spec()))
        (tmp_path / "config.json").write_text(json.dumps(config))
        options = f"--config.file={tmp_path}/config.json", f"--storage.tsdb.path={tmp_path}/tsdb"
        wait_for_log = stack.enter_context(
            start_process(tmp_path / "log", program, *options, "--web.listen-address=127.0.0.1:0")
        )
        wait_for_log("ready to receive")
        address = wait_for_log(r'Listening on" address=(\S+)\n')[1]
        yield stack.enter_context(httpx.Client(base_url=f"http://{address}/api/v1", trust_env=False, timeout=60))


def test_every_query_finds_its_data(prometheus):
    def run_query(query):
        for name, value in VARIABLES.items():
            query = query.replace(name, value)
        response = prometheus.get("query", params={"query": query}).json()
        assert response["status"] == "success", (query, response)
        return [series["metric"] for series in response["data"]["result"] if not math.isnan(float(series["value"][1]))]

    for panel in DASHBOARD["panels"]:
        for target in panel.get("targets", ()):
            print(panel["title"], target["expr"])
            for labels in wait_until(lambda: run_query(target["expr"])):  # noqa: B023
                assert set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"])) <= labels.keys()

    for rule in list_alert_rules():
        for selector in SELECTOR.findall(rule["expr"]):
            if failed := FAILED_CALLS.search(selector):  # no call of the demo fails, so these have no series
                assert set(failed[1].split("|")) <= grpc.StatusCode.__members__.keys()
            assert run_query(FAILED_CALLS.sub('{code="OK"}', selector)), (rule["alert"], selector)

    def list_loaded_rules():
        return [rule for group in prometheus.get("rules").json()["data"]["groups"] for rule in group["rules"]]

    wait_until(lambda: [rule["health"] for rule in list_loaded_rules()] == ["ok"] * len(list_alert_rules()))
    wait_until(lambda: not run_query('ALERTS{severity="critical"}'))
    assert run_query('ALERTS{alertname="RoadiceOneGateway"}')
