from hypothesis import given, settings
from hypothesis import strategies as st

from agentwatchd.core.model.agenda import Agenda, item_for
from tests.support.boards import task_views
from tests.support.events import event, task
from tests.support.story import Story

NAMES = st.sampled_from(["ana", "bo", "Cy"])
IDS = st.sampled_from("12345")
REVIEWS = st.fixed_dictionaries(
    {
        "id": st.sampled_from(["r1", "r2"]),
        "reviewer": st.none() | NAMES,
        "state": st.sampled_from(["requested", "started", "changes_requested", "approved"]),
    }
)
CHANGES = st.one_of(
    st.builds(
        task,
        IDS,
        st.sampled_from(["pending", "in_progress", "completed"]),
        st.none() | NAMES,
        blocked_by=st.lists(IDS, max_size=2),
        needs_clarification=st.sampled_from([None, None, "lead", "user"]),
        review=st.none() | REVIEWS,
    ),
    st.builds(event, st.just("task_deleted"), st.none(), task_id=IDS),
    st.builds(event, st.just("member_joined"), NAMES, lead=st.booleans()),
    st.builds(event, st.sampled_from(["member_left", "step"]), NAMES),
)


@settings(deadline=None, max_examples=300)
@given(st.lists(CHANGES, min_size=10, max_size=40))
def test_agendas_kept_by_change_equal_those_computed_whole(changes):
    story = Story()
    for change in changes:
        story.at(0, change)
        for member in story.world.members():
            board, whole = member.team.board, Agenda()
            for each in reversed(board.tasks.values()) if member.active else ():
                whole.put(each.id, item_for(each, member.key, member.lead, *board.dependency_state(each)))
            assert set(member.agenda) == set(whole)
            assert member.agenda.fingerprint == whole.fingerprint


def reasons(story, name):
    return [(item["task"], item["kind"], item["reason"]) for item in story.view(name)["agenda"]]


def test_the_leads_rows_come_before_the_owners():
    story = Story().at(
        0,
        event("member_joined"),
        event("member_joined", "lead", lead=True),
        task("ask", needs_clarification="lead"),
        task("broken", blocked_by=["gone"]),
        task("own", "completed", review={"id": "r", "reviewer": "ANA", "state": "requested"}),
        task("redo", "completed", review={"id": "r", "reviewer": "lead", "state": "changes_requested"}),
        task("waits", blocked_by=["redo"]),
    )
    assert reasons(story, "lead") == [
        ("ask", "clarification", "task_needs_lead_clarification"),
        ("broken", "blocked_dependency", "task_has_broken_dependency"),
        ("own", "clarification", "self_review_invalid"),
    ]
    assert reasons(story, "ana") == [("redo", "work", "review_changes_requested")]


def test_a_todo_and_a_task_of_the_same_name_do_not_cancel_out():
    todos = [{"text": "1", "status": "in_progress"}, {"text": "1", "status": "pending"}]
    story = Story().at(0, task("1"), event("todos_replaced", todos=todos))
    assert len(story.view()["agenda"]) == 2
    assert story.view()["fingerprint"] != Agenda().fingerprint


def test_a_waiting_task_names_the_end_of_its_chain():
    review = {"id": "r", "reviewer": "cy", "state": "started"}
    story = Story().at(
        0,
        task("3", owner="ana", blocked_by=["2"]),
        task("2", owner="bo", blocked_by=["0", "1"]),
        task("1", "completed", owner="bo", review=review),
        task("0", "completed"),
    )
    held = {each["id"]: each["held_up_by"] for each in task_views(story.world.team("t"))}
    end = {"task": "1", "member": "cy"}
    assert held == {"3": end, "2": end, "1": None, "0": None}
