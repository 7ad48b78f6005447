"""Both images, run as the Compose file says, from nothing to a real OpenCode's first nudge."""

import json
import os
import secrets
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest
import yaml

from tests.deploy.image.containers import Buildah, Service, run
from tests.hosts.harness.isolation import descendants, enter_loopback_namespace
from tests.hosts.harness.model import Model
from tests.hosts.harness.opencode import OpenCode
from tests.hosts.harness.script import Call, Todos
from tests.support.daemon import QUICK
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[3]
PROBES, API = "http://127.0.0.2:7434", "http://127.0.0.1:7433"  # 127.0.0.2 stands for the pod's own address.
NUDGE = "[agentwatchd "

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture
def buildah(tmp_path):
    """IMAGE_STORE names a directory that keeps the images, so that the next run need not make the base."""
    buildah = Buildah(os.environ.get("IMAGE_STORE") or tmp_path / "buildah")
    if "localhost/base" not in buildah("images"):
        buildah.make_base("base")
    with ThreadPoolExecutor() as builders:
        list(
            builders.map(
                buildah.build, ("agentwatchd", "opencode"), (ROOT, ROOT / "deploy/opencode"), ["base"] * 2
            )
        )
    enter_loopback_namespace()
    yield buildah
    for pid in descendants(os.getpid()):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    for log in tmp_path.glob("*.log"):
        print(f"{log.name}:\n{log.read_text()[-3000:]}")
    buildah("rm", "--all")
    shutil.rmtree(tmp_path / "buildah", ignore_errors=True)


def answers(url, **options):
    with suppress(httpx2.TransportError):
        return httpx2.get(url, trust_env=False, timeout=5, **options)


def scripted_provider(model, tmp_path):
    """The variables that point OpenCode at the model. Seeding is left to the images."""
    sandbox = SimpleNamespace(home=tmp_path / "unused", env={}, log_patterns=[], write=lambda *_: None)
    OpenCode(sandbox, model)
    return sandbox.env


def stop_with_work_left(request):
    if request.step == 0 and NUDGE in request.prompt:
        return Call("member_work_sync_status")
    return Todos({"Write the parser": "pending"}) if request.step == 0 else "Now I will write the parser."


def test_the_sidecar_nudges_opencode(buildah, tmp_path):
    project, volumes = tmp_path / "compose", tmp_path / "volumes"
    shutil.copytree(ROOT / "deploy/compose", project, ignore=shutil.ignore_patterns("secrets", "*.env"))
    compose = yaml.safe_load((project / "compose.yaml").read_text())
    given = {name: secrets.token_hex(32) for name in compose["secrets"]}
    (project / "secrets").mkdir()
    volumes.mkdir()
    for name, secret in given.items():
        (project / "secrets" / name).write_text(secret + "\n")
    connect, sidecar, opencode = (
        Service(buildah, image, compose["services"][name], project, volumes)
        for name, image in (
            ("connect", "agentwatchd"),
            ("agentwatchd", "agentwatchd"),
            ("opencode", "opencode"),
        )
    )

    connect.run()
    assert list(volumes.glob("opencode-config/opencode/plugins/*.js"))
    health_check = sidecar.settings["Healthcheck"]["Test"][1:]
    with pytest.raises(AssertionError, match="ConnectionRefused"):
        sidecar.run(*health_check)
    timers = {f"AGENTWATCHD_POLICY__{key.upper()}": value for key, value in QUICK.items()}
    daemon = sidecar.start(tmp_path / "agentwatchd.log", **timers)
    wait_for(lambda: answers(f"{PROBES}/readyz"), 120)
    sidecar.run(*health_check)
    assert (volumes / "state/journal.db").exists()
    assert sidecar.run("id", "-u") == "10001"
    assert answers(f"{PROBES}/v1/teams").status_code == 404
    assert answers("http://127.0.0.2:7433/healthz") is None
    assert answers(
        f"{API}/v1/teams", headers={"Authorization": f"Bearer {given['operator_token']}"}
    ).is_success

    auth = ("opencode", given["opencode_password"])
    with (
        Model() as model,
        httpx2.Client(base_url="http://127.0.0.2:4096", auth=auth, trust_env=False) as http,
    ):
        model.script, model.pace = stop_with_work_left, 0.2
        opencode.start(tmp_path / "opencode.log", **scripted_provider(model, tmp_path))
        wait_for(lambda: answers(f"{http.base_url}/global/health", auth=auth), 120)
        started = time.monotonic()
        session = http.post("/session", json={"title": "Test"}, timeout=60).json()["id"]
        http.post(f"/session/{session}/prompt_async", json={"parts": [{"type": "text", "text": "Begin"}]})
        assert "Write the parser" in model.wait_for(NUDGE).prompt
        print(f"First nudge {time.monotonic() - started:.1f} s after the session was asked for")
        status = model.wait_for(lambda request: NUDGE in request.prompt and request.results)
        assert status.result_json()["state"] == "needs_sync", "the plugin tells the daemon who is calling"

    assert json.loads((volumes / "opencode-config/opencode/package-lock.json").read_text())["packages"]
    assert "needs_sync" in sidecar.run("agentwatchd", "status", "--json")
    assert json.loads(sidecar.run("agentwatchd", "backup", "backup.db", "--json"))["last_seq"] > 0
    assert 'outcome="delivered"' in answers(f"{PROBES}/metrics").text
    assert not run("find", sidecar.root, connect.root, "-type", "f", "-uid", "10001")
    print("Installed size:", run("du", "-sh", sidecar.root / "opt/agentwatchd").split()[0])
    (pid,) = (
        pid for pid in descendants(daemon.pid) if Path(f"/proc/{pid}/comm").read_text() == "agentwatchd\n"
    )
    os.kill(pid, signal.SIGTERM)
    assert daemon.wait(30) == 0
