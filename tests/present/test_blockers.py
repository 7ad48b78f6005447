import random

from agentwatchd.core.model.board import Board
from agentwatchd.core.model.events import Task
from agentwatchd.core.present.blockers import MOST_HOLDERS, Blockers
from agentwatchd.core.present.boards import hold_ups
from tests.support.boards import task_views
from tests.support.events import task
from tests.support.story import Story


def board_of(blocked_by):
    board = Board()
    for name, ahead in blocked_by.items():
        board.replace(str(name), Task(id=name, status="pending", blocked_by=list(ahead)))
    return board


def test_every_blocker_is_followed_and_the_worst_is_named_first():
    story = Story().at(
        0,
        task("1", owner="bo"),
        task("7", owner="cy"),
        task("8", blocked_by=["1", "7"]),
        *(task(f"x{number}", blocked_by=["7"]) for number in range(11)),
        task("9", blocked_by=["8", "x0"]),
        task("a", blocked_by=["b"]),
        task("b", blocked_by=["a"]),
    )
    team = story.world.team("t")
    first, second, cycle = [each["text"] for each in hold_ups(team, Blockers.of(team.board))]
    assert (first, second) == ("#7, with cy, holds up 13", "#1, with bo, holds up 2")
    assert cycle.endswith(", in a cycle, holds up 1")
    last = next(each for each in task_views(team) if each["id"] == "9")
    assert last["holders"] == [{"task": "7", "member": "cy"}, {"task": "1", "member": "bo"}]


def test_it_agrees_with_a_plain_search():
    for seed in range(50):
        choose = random.Random(seed)
        ahead = {n: choose.sample(range(n), choose.randint(1, 3)) if n > 4 else [] for n in range(40)}
        ends = {}
        for name, blockers in ahead.items():
            ends[name] = {end for each in blockers for end in ends[each] or {str(each)}}
        found = Blockers.of(board_of(ahead))
        assert {name: set(each) for name, each in found.holders.items()} == {
            str(name): each for name, each in ends.items() if each
        }
        assert dict(found.worst()) == {
            str(n): count for n in range(5) if (count := sum(str(n) in each for each in ends.values()))
        }


def test_many_blockers_of_one_long_chain_cost_a_few_passes():
    size = 2000
    ahead = {f"r{n}": [] for n in range(1000)}
    board = board_of(ahead | {0: ahead} | {n: [n - 1] for n in range(1, size)})
    looks = []

    class Counting(dict):
        def get(self, *arguments):
            looks.append(1)
            return super().get(*arguments)

    board.dependents = Counting(board.dependents)
    assert {count for _, count in Blockers.of(board).worst()} == {size}
    assert len(looks) < 2 * MOST_HOLDERS * size
