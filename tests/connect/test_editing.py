"""Edits keep the rest of a settings file, and can be taken back."""

import copy
import json
import tomllib
from pathlib import Path

import pytest
import tomlkit
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentwatchd.connect.changes import AddItem, SetKey
from agentwatchd.connect.documents import Document
from agentwatchd.connect.files import Content
from agentwatchd.connect.revision import revise_settings
from agentwatchd.errors import UserError

JSON, TOML = Path("/settings.json"), Path("/config.toml")
patient = settings(deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))


def edits_for(file):
    return [
        SetKey(file, ("mcp", "agentwatchd"), {"url": "http://h/mcp", "headers": {"A": 'é "q" // x'}}),
        SetKey(file, ("tools", "plan", "on"), True),
        AddItem(file, ("hooks", "Stop"), {"hooks": [{"command": "[ x ], }"}]}),
        AddItem(file, ("allow",), "mcp__agentwatchd"),
    ]


def connect(file, text, edits=None):
    return revise_settings(file, Content(text, 0o644), None, edits or edits_for(file), ())


def disconnect(file, text, record):
    return revise_settings(file, Content(text, 0o644), record, [], ()).content.text


def with_edits(data, edits):
    data = copy.deepcopy(data)
    for edit in edits:
        node = data
        for key in edit.keys[:-1]:
            node = node.setdefault(key, {})
        if isinstance(edit, SetKey):
            node[edit.keys[-1]] = edit.value
        else:
            node.setdefault(edit.keys[-1], []).append(edit.value)
    return data


words = st.text('ab "\\/*,]}#é名', max_size=5)
scalars = st.booleans() | st.integers(-9, 9) | words
others = st.dictionaries(words, scalars | st.lists(scalars, max_size=2), max_size=2)


def table(**known):
    return st.builds(lambda a, b, c: a | b | c, others, st.fixed_dictionaries({}, optional=known), others)


user_data = table(
    mcp=table(agentwatchd=others, theirs=others),
    tools=table(plan=table(on=scalars)),
    hooks=table(Stop=st.lists(others, max_size=2)),
    allow=st.lists(words, max_size=3),
)
gaps = st.sampled_from(["", "", " ", "\n", "\n  ", "\n\t", " \n\n", ' // note, "}\n', "/* note ], */"])


def as_json(draw, value):
    if not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict):
        parts = [f"{as_json(draw, key)}:{draw(gaps)}{as_json(draw, item)}" for key, item in value.items()]
    else:
        parts = [as_json(draw, item) for item in value]
    body = ",".join(draw(gaps) + part + draw(gaps) for part in parts)
    body += ("," if parts and draw(st.booleans()) else "") + draw(gaps)
    return f"{{{body}}}" if isinstance(value, dict) else f"[{body}]"


def toml_value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml_value(key)} = {toml_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def as_toml(draw, data, path=(), dotted=()):
    """The lines of a table, and the sections below it. Each table is written in any of TOML's ways."""
    lines, sections = [], []
    for key, value in data.items():
        name = (*dotted, tomlkit.key(key).as_string())
        header = ".".join(path + name)
        style = draw(st.sampled_from(["inline", "dotted", "header"]))
        if isinstance(value, dict) and value and style == "dotted":
            more, below = as_toml(draw, value, path, name)
            lines += more
            sections += below
        elif isinstance(value, dict) and style == "header":
            more, below = as_toml(draw, value, path + name)
            sections += ["".join([f"[{header}]\n", *more] if more or not below else []), *below]
        elif key == "Stop" and value and style == "header":
            sections.append("".join(f"[[{header}]]\n" + "".join(as_toml(draw, v)[0]) for v in value))
        else:
            comment = draw(st.sampled_from(["", " # note", "\n", "\n# note"]))
            lines.append(f"{'.'.join(name)} = {toml_value(value)}{comment}\n")
    return lines, sections


@st.composite
def saved_files(draw, file):
    data = draw(user_data)
    if file == JSON:
        text = draw(gaps) + as_json(draw, data) + draw(gaps)
    else:
        lines, sections = as_toml(draw, data)
        text = "".join(lines + sections).removesuffix(draw(st.sampled_from(["", "\n"])))
    bom, newline = draw(st.sampled_from(["", "\ufeff"])), draw(st.sampled_from(["\n", "\r\n"]))
    return data, bom + text.replace("\n", newline)


@pytest.mark.parametrize("file", [JSON, TOML])
@patient
@given(st.data())
def test_round_trip(file, source):
    data, text = source.draw(saved_files(file))
    done = connect(file, text)
    edited = done.content.text
    assert Document(file, edited).data == with_edits(data, edits_for(file))
    assert edited.startswith("\ufeff") == text.startswith("\ufeff")
    assert edited.count("\r\n") == (edited.count("\n") if "\r" in text else 0)
    assert revise_settings(file, done.content, done.record, edits_for(file), ()).content == done.content
    assert disconnect(file, edited, done.record) == text

    later = Document(file, edited)
    later.put(("later",), 1)
    undone = disconnect(file, later.text, done.record)
    assert Document(file, undone).data == data | {"later": 1}
    if "agentwatchd" not in data.get("mcp", {}):
        assert edited.count("note") == undone.count("note") == text.count("note")


def test_json_follows_the_style_of_the_file():
    text = '{\n\t"a": 1, // why\n\t"allow": ["x"],\n\t"env": {\n\t\t"B": "2" // last\n\t},\n}\n'
    edits = [SetKey(JSON, ("env", "C"), "3"), AddItem(JSON, ("allow",), "y"), SetKey(JSON, ("m", "n"), 1)]
    done = connect(JSON, text, edits)
    assert done.content.text == (
        '{\n\t"a": 1, // why\n\t"allow": ["x", "y"],\n\t"env": {\n\t\t"B": "2", // last\n\t\t"C": "3"\n\t},\n'
        '\t"m": {\n\t\t"n": 1\n\t},\n}\n'
    )
    assert disconnect(JSON, done.content.text + "// later\n", done.record) == text + "// later\n"


def test_toml_keeps_the_users_lines():
    text = "# mine\n[mcp.theirs]\nurl = 'u'\n\n[tools.plan]\non = false  # off\n\n[mcp.more]\nx = 1\n"
    done = connect(TOML, text)
    assert "on = true  # off\n" in done.content.text
    assert tomllib.loads(done.content.text) == with_edits(tomllib.loads(text), edits_for(TOML))
    undone = disconnect(TOML, "# later\n" + done.content.text, done.record)
    assert undone.split() == ("# later\n" + text).split()


def test_a_toml_layout_that_tomlkit_cannot_extend_is_refused():
    with pytest.raises(UserError, match=r"cannot change hooks\.Stop without disturbing"):
        connect(
            TOML,
            "[hooks]\n[[hooks.Stop]]\n[other]\n[[hooks.Stop]]\n",
            [AddItem(TOML, ("hooks", "Stop"), {"a": 1})],
        )


def test_a_toml_comment_below_our_table_stays():
    edits = edits_for(TOML)[:1]
    done = connect(TOML, "", edits)
    theirs = "# about theirs\n[theirs]\nx = 1\n"
    text = f"{done.content.text}\n{theirs}"
    moved = [SetKey(TOML, edits[0].keys, {"url": "other"})]
    assert theirs in revise_settings(TOML, Content(text, 0o644), done.record, moved, ()).content.text
    assert disconnect(TOML, text, done.record).lstrip() == theirs


@pytest.mark.parametrize("text", ["", "\n", "\ufeff", "// only a comment"])
def test_a_json_file_with_no_value_counts_as_empty(text):
    done = connect(JSON, text)
    assert Document(JSON, done.content.text).data == with_edits({}, edits_for(JSON))
    assert disconnect(JSON, done.content.text, done.record) == text


def test_the_last_of_a_repeated_key_is_edited():
    done = connect(JSON, '{"a": [1], "a": [2]}', [AddItem(JSON, ("a",), 3)])
    assert done.content.text == '{"a": [1], "a": [2, 3]}'


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        (JSON, '{\r\n /* a\r\n b */\r\n "a": 1\r\n "b": 2}', "Expecting ',' delimiter (at line 5, column 2)"),
        (JSON, '{"a": [,]}', "line 1"),
        (JSON, '{"a": 1,,}', "line 1"),
        (JSON, "{}\n/* open", "line 2"),
        (JSON, "[]", "the top level should be a table of keys"),
        (JSON, '{"allow": "x"}', "allow should be a list"),
        (JSON, '{"tools": 3}', "tools should be a table of keys"),
        (TOML, "a = 1\na = 2\n", "line 2"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(file, text, message):
    with pytest.raises(UserError) as error:
        connect(file, text)
    assert str(file) in str(error.value)
    assert message in str(error.value)
