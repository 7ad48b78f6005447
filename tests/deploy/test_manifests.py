"""The Compose file and the Kubernetes manifest, against their published schemas and against each other."""

import json
import subprocess
import tomllib
from pathlib import Path

import yaml

from agentwatchd import __version__
from agentwatchd.config import load_settings
from tests.support.daemon import clean_env

ROOT = Path(__file__).parents[2]
COMPOSE, KUBERNETES = ROOT / "deploy/compose/compose.yaml", ROOT / "deploy/kubernetes/opencode.yaml"
SERVICES = yaml.safe_load(COMPOSE.read_text())["services"]
OBJECTS = {each["kind"]: each for each in yaml.safe_load_all(KUBERNETES.read_text())}
POD = OBJECTS["StatefulSet"]["spec"]["template"]["spec"]
CONTAINERS = {each["name"]: each for each in POD["initContainers"] + POD["containers"]}


def check(tmp_path, *command):
    result = subprocess.run(command, env=clean_env(tmp_path), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_both_follow_their_schemas(tmp_path):
    check(tmp_path, "check-jsonschema", "--builtin-schema", "vendor.compose-spec", COMPOSE)
    check(tmp_path, "kubernetes-validate", "--strict", KUBERNETES)


def test_both_configure_the_daemon_alike():
    settings = load_settings(COMPOSE.with_name("agentwatchd.toml"))
    in_compose = tomllib.loads(COMPOSE.with_name("agentwatchd.toml").read_text())
    assert tomllib.loads(OBJECTS["ConfigMap"]["data"]["agentwatchd.toml"]).items() <= in_compose.items()
    assert settings.listen == "127.0.0.1:7433"
    assert (
        settings.policy.keep_going and "keep_going = true" in OBJECTS["ConfigMap"]["data"]["agentwatchd.toml"]
    )
    assert CONTAINERS["connect"]["args"] == SERVICES["connect"]["command"]
    for name, container in CONTAINERS.items():
        variables = {each["name"]: each["value"] for each in container.get("env", [])}
        assert variables == SERVICES[name].get("environment", {})


def test_agents_get_neither_the_operator_token_nor_the_state():
    in_compose = SERVICES["opencode"]["secrets"] + SERVICES["opencode"]["volumes"]
    assert not [each for each in in_compose if each.startswith(("operator", "state"))]
    mounted = {mount["name"] for mount in CONTAINERS["opencode"]["volumeMounts"]}
    secrets = [each["secret"] for each in POD["volumes"] if each["name"] in mounted and "secret" in each]
    assert "state" not in mounted
    assert [item["key"] for secret in secrets for item in secret["items"]] == SERVICES["opencode"]["secrets"]


def test_the_versions_are_the_tested_ones():
    tested = json.loads((ROOT / "tests/hosts/package.json").read_text())["dependencies"]["opencode-ai"]
    assert f"OPENCODE_VERSION={tested}\n" in (ROOT / "deploy/opencode/Dockerfile").read_text()
    images = {each["image"] for each in CONTAINERS.values()}
    assert images == {f"agentwatchd:{__version__}", f"agentwatchd-opencode:{tested}"}
