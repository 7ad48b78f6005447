"""The shipped configuration, rules and dashboard, against a real Prometheus."""

import json
import re
import shutil
import subprocess
import time
from pathlib import Path

import httpx2
import pytest

from tests.support.daemon import QUICK, clean_env, free_port
from tests.support.events import event, stalled, storm
from tests.support.waiting import wait_for

DEPLOY = Path(__file__).parents[2] / "deploy"
RULES = (DEPLOY / "prometheus/alerts.yml").read_text()
DASHBOARD = json.loads((DEPLOY / "grafana/agentwatchd.json").read_text())
MANUAL = (DEPLOY.parent / "docs/metrics.md").read_text(encoding="utf-8")
VARIABLES = {"$instance": ".*", "$__rate_interval": "5m", "$__range": "5m"}


def promtool(*arguments, **options):
    done = subprocess.run(
        ["promtool", *arguments], cwd=DEPLOY / "prometheus", capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr


class Prometheus:
    def __init__(self, http):
        self.http = http

    def get(self, path, **query):
        reply = self.http.get(f"/api/v1/{path}", params=query)
        assert reply.is_success, reply.text
        return reply.json()["data"]

    def query(self, expression):
        return self.get("query", query=expression)["result"]

    def has_scraped(self):
        try:
            return self.http.get("/-/ready").is_success and self.query('up{job="agentwatchd"} == 1')
        except httpx2.TransportError:
            return False

    def firing(self):
        alerts = (each["labels"] for each in self.get("alerts")["alerts"] if each["state"] == "firing")
        return {(labels["alertname"], labels.get("reason")) for labels in alerts}


@pytest.fixture
def target():
    return f"127.0.0.1:{free_port()}"


@pytest.fixture
def daemon(start_daemon, receiver, target):
    policy = QUICK | {"unanswered_after": "300ms"}
    return start_daemon(metrics_listen=target, policy=policy, delivery={"webhook": receiver.url})


@pytest.fixture
def prometheus(daemon, target, tmp_path):
    """With the shipped files, but for the target's address and shorter intervals."""
    folder, address = (
        shutil.copytree(DEPLOY / "prometheus", tmp_path / "prometheus"),
        f"127.0.0.1:{free_port()}",
    )
    config = folder / "prometheus.yml"
    config.write_text(config.read_text().replace("agentwatchd:7434", target).replace("15s", "1s"))
    command = ["prometheus", f"--config.file={config}", f"--storage.tsdb.path={folder / 'data'}"]
    with (
        subprocess.Popen([*command, f"--web.listen-address={address}"], env=clean_env(tmp_path)) as process,
        httpx2.Client(base_url=f"http://{address}", timeout=30, trust_env=False) as http,
    ):
        try:
            wait_for((prometheus := Prometheus(http)).has_scraped, 90)
            yield prometheus
        finally:
            process.kill()


def test_the_configuration_and_the_rules_are_valid():
    promtool("check", "config", "prometheus.yml")


def test_every_rule_passes_cases_of_its_own():
    promtool("test", "rules", "alerts.test.yml")
    cases = (DEPLOY / "prometheus/alerts.test.yml").read_text()
    assert set(re.findall(r'alertname(?:: |=")(\w+)', cases)) == set(re.findall(r"alert: (\w+)", RULES))


def test_the_metrics_follow_the_conventions(daemon):
    promtool("check", "metrics", input=daemon.http.get("/metrics").text)


def test_a_stall_and_a_storm_fire_alerts_and_fill_the_dashboard(daemon, prometheus):
    for selector in re.findall(
        r"\b(?:agentwatchd_\w+|up)\b(?:{[^}]*})?", "".join(re.findall("expr: .*\n", RULES))
    ):
        assert prometheus.query(selector), f"{selector} has no series at the start"
    assert prometheus.firing() == set()

    daemon.post(*stalled(), *stalled("cy"), *storm(time.time(), "bo"))
    unanswered = ("AgentNeedsAttention", "nudge_unanswered")
    expected = {unanswered, ("AgentNeedsAttention", "breaker_open"), ("AgentHalted", "step_storm")}
    wait_for(lambda: prometheus.firing() == expected, 60, expected)

    daemon.post(event("turn_started"), event("turn_started", "cy"))
    wait_for(lambda: prometheus.firing() == expected - {unanswered}, 60, "the stall's alert to resolve")

    for panel in DASHBOARD["panels"]:
        for query in panel.get("targets", ()):
            expression = re.sub(r"\$\w+", lambda found: VARIABLES[found[0]], query["expr"])
            found = [each for each in prometheus.query(expression) if each["value"][1] != "NaN"]
            assert found, f"{panel['title']}: {expression}"
            assert set(re.findall(r"{{(\w+)}}", query.get("legendFormat", ""))) <= set(found[0]["metric"])
    selector, label = re.fullmatch(
        r"label_values\((.+), (\w+)\)", DASHBOARD["templating"]["list"][1]["query"]
    ).groups()
    assert len(prometheus.get(f"label/{label}/values", **{"match[]": selector})) == 1
    questions = re.findall(r"\? \| `(.+)` \|", MANUAL)
    assert questions and all(prometheus.query(each.replace("\\|", "|")) for each in questions)
    rules = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}
