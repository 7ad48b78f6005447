"""Hosts' settings as people save them, through the real recipes."""

import pytest

from agentwatchd.connect.recipe import read_settings
from tests.support.commands import clean_env, cli
from tests.support.daemon import free_port

pytestmark = pytest.mark.system

JSON = '{\n  "env": {\n    "名前": "Åsa"\n  },\n  "hooks": {\n    "Stop": []\n  }\n}\n'
TOML = '# 設定\nmodel = "m"\n\n[projects."/home/Åsa/支付"]\ntrust_level = "trusted"\n'
FILES = {
    "claude": {".claude/settings.json": JSON, ".claude.json": JSON},
    "codex": {".codex/hooks.json": JSON, ".codex/config.toml": TOML},
    "gemini": {".gemini/settings.json": JSON},
    "qwen": {".qwen/settings.json": JSON},
    "copilot": {".copilot/mcp-config.json": JSON},
}


def as_on_windows(text):
    return f"\n{text}".replace("\n", "\r\n\r\n").encode("utf-8-sig")


class User:
    def __init__(self, home):
        self.home = home
        self._env = clean_env(home) | {"AGENTWATCHD_LISTEN": f"127.0.0.1:{free_port()}"}

    def save(self, name, content):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_bytes(content)

    def run(self, *arguments):
        return cli(*arguments, "--yes", env=self._env, cwd=self.home)


@pytest.fixture
def user(tmp_path):
    return User(tmp_path / "Åsa 李")


@pytest.mark.parametrize("host", FILES)
def test_they_are_connected_as_clean_ones_are_and_come_back_byte_for_byte(user, host):
    results = []
    for form in (str.encode, as_on_windows):
        saved = {name: form(text) for name, text in FILES[host].items()}
        for name, content in saved.items():
            user.save(name, content)
        assert (done := user.run("connect", host)).returncode == 0, done.stderr
        results.append({name: read_settings(user.home / name) for name in saved})
        assert all("agentwatchd" in str(settings) for settings in results[-1].values())
        edited = b"".join((user.home / name).read_bytes() for name in saved)
        assert edited.count(b"\r\n") == (edited.count(b"\n") if form is as_on_windows else 0)
        assert user.run("disconnect", host).returncode == 0
        assert {name: (user.home / name).read_bytes() for name in saved} == saved
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("host", "name", "content", "cause"),
    [
        ("claude", ".claude/settings.json", as_on_windows('{\n"a": 1\n"b": 2}'), "line 7"),
        ("codex", ".codex/config.toml", as_on_windows('a = 1\nb = "'), "line 5"),
        ("gemini", ".gemini/settings.json", JSON.encode("utf-16"), "UTF-8"),
    ],
    ids=["json", "toml", "utf-16"],
)
def test_one_that_cannot_be_read_is_named_with_the_cause_and_left_alone(user, host, name, content, cause):
    user.save(name, content)
    done = user.run("connect", host)
    assert done.returncode != 0 and name in done.stderr and cause in done.stderr, done.stderr
    assert (user.home / name).read_bytes() == content
