import re
import tomllib
from pathlib import Path

import pytest
from pydantic import BaseModel

from agentwatchd.config import Config, load_settings
from agentwatchd.errors import UserError
from agentwatchd.settings.sections import DirectorySettings, MemberSettings, TeamSettings

EXAMPLE = Path(__file__).parents[2] / "config/agentwatchd.toml"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "settings.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_settings(path)

    return load


def keys_of(model):
    for name, field in model.model_fields.items():
        is_table = isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)
        yield from keys_of(field.annotation) if is_table else [name]


def test_the_example_file_holds_the_defaults():
    assert load_settings(EXAMPLE).model_dump() == Config().model_dump()


def test_the_example_file_shows_every_key_validly():
    text = re.sub(r"(?m)^# (?=[\w.]+ = |\[teams|\[directories)", "", EXAMPLE.read_text())
    Config(**tomllib.loads(text))
    every = {*keys_of(Config), *keys_of(TeamSettings), *keys_of(MemberSettings), *keys_of(DirectorySettings)}
    tables_by_name = re.findall(r"(?m)^\[(teams|directories)\.", text)
    assert {*re.findall(r"(?m)^(\w+) = ", text), *tables_by_name} == every


def test_a_variable_overrides_one_key_and_a_team_inherits_the_rest(load, monkeypatch):
    monkeypatch.setenv("AGENTWATCHD_POLICY__SETTLE", "0s")
    rules = load(
        'policy = {settle = "9s", cooldown = "1h30m"}\n[teams.Pay]\npolicy.idle_grace = 30'
    ).rulebook()
    team = rules.team_policies["pay"]
    assert (team.settle, team.cooldown, team.idle_grace, rules.policy.idle_grace) == (0, 5400, 30, 90)


def test_a_file_as_windows_saves_it(load):
    assert (
        load('\r\n[teams."支付"]\r\nmode = "shadow"\r\n'.encode("utf-8-sig")).teams["支付"].mode == "shadow"
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[policy]\nidle_grase = "1s"', "policy.idle_grase: unknown key; did you mean idle_grace?"),
        ('[teams.a.members.b]\ncdw = "/"', "teams.a.members.b.cdw: unknown key; did you mean cwd?"),
        ('[policy]\nsettle = "soon"', "policy.settle: 'soon' is not a duration"),
        ("[policy]\nsettle = -1", "policy.settle: -1 is not a duration"),
        ('listen = "7433"', "listen: '7433' is not HOST:PORT"),
        ('[delivery]\nwebhook = "localhost:9000"', "delivery.webhook"),
        ("[teams.a]\n[teams.A]", "'a' and 'A' are the same team"),
        ("\nlisten = \n", "line 2"),
        ('_env_file = "x"', "_env_file: unknown key"),
        ("# ok\n# café".encode("cp1252"), "line 2 is not UTF-8"),
    ],
)
def test_a_mistake_is_named(load, content, message):
    with pytest.raises(UserError, match=re.escape(message)) as error:
        load(content)
    assert "settings.toml" in str(error.value)


def test_a_mistyped_variable_is_named(load, monkeypatch):
    monkeypatch.setenv("AGENTWATCHD_POLICY__SETLE", "1s")
    with pytest.raises(UserError, match="AGENTWATCHD_POLICY__SETLE: unknown key; did you mean settle"):
        load("")
