"""The package as users install it, run away from the checkout."""

import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.daemon import QUICK, DaemonProcess, clean_env
from tests.support.events import stalled

ROOT = Path(__file__).parents[2]
PINS = ROOT / "constraints.txt"

pytestmark = pytest.mark.timeout(900)


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def sources():
    """Every file of the package, as its links resolve."""
    found = run(
        "find", "-L", "agentwatchd", "-name", "__pycache__", "-prune", "-o", "-type", "f", "-print", cwd=ROOT
    )
    return set(found.splitlines())


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit, so that what is tested is what is about to be committed."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if name and (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    for step in (["init"], ["add", "."], ["commit", "--message=Test"]):
        run(*git, *step, cwd=folder, env=clean_env(folder))
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, repository)
    return next(folder.glob("agentwatchd-*.whl"))


def test_the_wheel_holds_every_file_of_the_package(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
        unit = archive.read("agentwatchd/daemon/agentwatchd.service")
    assert names == sources()
    assert unit == (ROOT / "deploy/systemd/user/agentwatchd.service").read_bytes()
    for folder, suffix in (
        ("migrations", ".sql"),
        ("dashboard", ".css"),
        ("dashboard", ".js"),
        ("opencode", ".js"),
    ):
        assert any(folder in name and name.endswith(suffix) for name in names), (folder, suffix)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installation_runs_outside_the_checkout(source, wheel, repository, tmp_path, receiver):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    pip = (sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python")
    run(
        *pip,
        "install",
        "--no-compile",
        "--constraint",
        PINS,
        wheel if source == "wheel" else f"git+{repository.as_uri()}",
    )
    command = tmp_path / "venv/bin/agentwatchd"
    env = clean_env(tmp_path) | {"PATH": f"{command.parent}:/usr/bin:/bin"}

    def agentwatchd(*arguments):
        return run(command, *arguments, env=env, cwd=tmp_path)

    assert "serve" in agentwatchd("--help")
    assert "nudge" in agentwatchd("demo").lower()
    assert f"ExecStart={tmp_path}/venv/bin/python" in agentwatchd("service", "install", "--dry-run")
    daemon = DaemonProcess(tmp_path / "daemon", {"policy": QUICK, "delivery": {"webhook": receiver.url}}, env)
    try:
        daemon.start([command, "serve"]).post(*stalled())
        assert receiver.wait_for()[0].body["member"] == "ana"
        assert "<html" in daemon.http.get("/").text
        agentwatchd("connect", "opencode", "--yes")
        assert list(tmp_path.glob(".config/opencode/plugins/*.js"))
    finally:
        daemon.__exit__()


def test_every_dependency_is_pinned_by_version_alone():
    lines = [line for line in PINS.read_text().splitlines() if not line.startswith("#")]
    pins = dict(line.split("==") for line in lines)
    assert not any("/" in line or " " in line for line in lines)
    assert runpy.run_path(ROOT / "deploy/pin.py")["installed_closure"]().items() <= pins.items(), (
        "run `make pins`"
    )
