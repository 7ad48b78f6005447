"""What hosts really sent, damaged; and JSON from nothing.

FUZZ=20 pytest tests/robustness runs twenty times the examples, and new ones each time.
"""

import json
import os
from copy import deepcopy
from pathlib import Path

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

SCALE = int(os.environ.get("FUZZ", "1"))
ODD_TEXTS = (
    *("", " ", "\0", "a\nb", "\ud83d", "李 Åsa", "..", "../../x", "/", "%2F?#", "²", "x" * 201, "x" * 5000),
    *("\0" * 200 + "x", "/" + "x" * 300 + ".jsonl", "/a\0.jsonl", "session-x", "team-lead", "main"),
    *("0001-01-01T00:00:00", "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00"),
)
ODD_OTHERS = (None, True, 0, -1, 1.5, 2**31, 2**63, 10**400, 1e308, -1e308, 9e13, [], {}, [None], [[]], [{}])
REMOVED = object()


def fuzzing(examples):
    """The daemon remembers earlier examples, so a failing one is shown as found, not shrunk."""
    return settings(
        max_examples=examples * SCALE,
        derandomize=SCALE == 1,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def captures(host, pattern="*", folder="captures"):
    files = sorted((Path(__file__).parents[1] / host / folder).glob(f"{pattern}.jsonl"))
    return [[json.loads(line) for line in file.read_text().splitlines()][:40] for file in files]


def places(node):
    """Each container, with each of its keys."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def anything(samples):
    """JSON with no likeness to the samples but their keys and words."""
    found = list(places(samples))
    keys = st.sampled_from(sorted({key for _, key in found if isinstance(key, str)}))
    words = st.sampled_from(sorted({node[key] for node, key in found if isinstance(node[key], str)}))
    leaves = words | st.sampled_from(ODD_TEXTS + ODD_OTHERS) | st.text() | st.integers() | st.floats()
    return st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=12
    )


@st.composite
def damaged(draw, samples):
    """One sample, a list of messages, with values changed, crossed or removed, and messages out of order."""
    random = draw(st.randoms(use_true_random=True))
    messages = deepcopy(random.choice(samples))
    texts = [node[key] for node, key in places(messages) if isinstance(node[key], str)]
    for _ in range(random.randint(1, len(messages) + 1)):
        if found := list(places(random.choice(messages))):
            node, key = random.choice(found)
            value = random.choice(
                random.choice([ODD_TEXTS, ODD_OTHERS, texts, [REMOVED, [node[key]] * 1001]])
            )
            if value is REMOVED:
                del node[key]
            elif isinstance(node[key], str) and isinstance(value, str) and random.random() < 0.2:
                messages = replaced(messages, node[key], value)  # So that an odd id is used throughout.
            elif len(json.dumps(value)) < 200_000:
                node[key] = json.loads(json.dumps(value))
    for _ in range(random.randint(0, 3)):
        messages.insert(random.randrange(len(messages)), random.choice(messages))
    return messages


def replaced(messages, old, new):
    copy = deepcopy(messages)
    for node, key in places(copy):
        if node[key] == old:
            node[key] = new
    return copy
