import subprocess
import sys

import pytest

# In a process of its own, since it changes the collector. Each cycle outlives a full collection, then dies.
PROGRAM = """
import gc, sys
from types import SimpleNamespace as Some
from agentwatchd.daemon.collecting import LOOK_EVERY, shorten_collections

engine = Some(memory=Some(world=0), clock=Some(now=lambda: 0), listeners=[])
shorten_collections(engine)
start, most = sys.getallocatedblocks(), 0
for number in range(60):
    cycle = []
    cycle += ([cycle] for _ in range(20_000))
    gc.collect()
    walked = len(gc.get_objects())
    engine.listeners[0](Some(transaction=Some({})))
    most = max(most, sys.getallocatedblocks())
print(walked, (most - start) / start)
"""


@pytest.mark.parametrize("round_", ["world=0, now=number * LOOK_EVERY", "world=number, now=0"])
def test_survivors_are_not_walked_again_and_yet_their_cycles_do_not_pile_up(round_):
    output = subprocess.check_output([sys.executable, "-c", PROGRAM.format(round_)])
    walked, growth = map(float, output.split())
    assert walked < 1000
    assert growth < 2
