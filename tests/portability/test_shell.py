"""The forwarder and the MCP header command, with no /proc and no GNU extension."""

import json
import os
import shlex
import subprocess
import time

import pytest

from agentwatchd.connect import forwarder
from agentwatchd.connect.recipe import Site
from tests.portability.bare import bare
from tests.support.daemon import clean_env

pytestmark = pytest.mark.system

TOKEN = r"""a\b"c&d/$e'"""


def test_the_forwarder(tmp_path, receiver):
    shell = ["bash", "-O", "compat32"]  # macOS has bash 3.2.
    (token := tmp_path / "Application Support").write_text(f"{TOKEN}\n")
    (script := tmp_path / "forward").write_text(
        forwarder.script("gemini", f"http://127.0.0.1:{receiver.port}", token)
    )
    env, before = clean_env(tmp_path) | {"AGENTWATCHD_MEMBER": "shop/ana\nX-Other: 1"}, time.time()
    subprocess.run([*bare(tmp_path), *shell, script], input=b'{"a": 1}', env=env, check=True, timeout=60)
    [post] = receiver.wait_for()
    assert post.body == {"a": 1}
    assert post.headers["Authorization"] == f"Bearer {TOKEN}"
    assert post.headers["X-Agentwatchd-Pid"] == str(os.getpid())
    assert post.headers["X-Agentwatchd-Member"] == "shop/ana" and "X-Other" not in post.headers
    assert int(before) <= int(post.headers["X-Agentwatchd-Sent"]) <= time.time()


def test_the_header_command(tmp_path):
    site = Site("claude", "http://127.0.0.1:1", tmp_path, tmp_path, TOKEN, {})
    site.token_file.parent.mkdir(parents=True, exist_ok=True)
    site.token_file.write_text(f"{TOKEN}\n")
    sed, *arguments = shlex.split(site.headers_command)
    output = subprocess.check_output([sed, "--posix", *arguments])
    assert json.loads(output) == {"Authorization": f"Bearer {TOKEN}"}
