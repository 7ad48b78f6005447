// A person's changes to a board. Each asks first, and names its task.

import { opener } from "./actions.js";
import { Mistake, field } from "./dialog.js";
import { h } from "./dom.js";

const change = (team, task) => ["actions", { action: "task", team: team.team, task }];
const titleOf = (task) => `#${task.id} ${task.subject}`;

const typedIds = (data) =>
  data
    .get("blocked_by")
    .split(/,|\s+(?=[#\d])/)
    .map((id) => id.trim().replace(/^#/, ""))
    .filter(Boolean);

const ownerField = (team, value) => [
  field("Owner", "owner", { list: "members", value, placeholder: "Nobody", maxlength: 200 }),
  h(
    "datalist",
    { id: "members" },
    team.members.map(({ member }) => h("option", { value: member })),
  ),
];
const blockersField = (required) => field("Waits for", "blocked_by", { placeholder: "#3, #7", required });

export const addTaskButton = (team) =>
  opener("Add task…", () => ({
    title: `Add a task to ${team.team}`,
    fields: [field("Subject", "subject", { required: true }), ownerField(team), blockersField()],
    confirm: "Add",
    request: (data) =>
      change(team, {
        action: "create",
        subject: data.get("subject"),
        owner: data.get("owner").trim(),
        blocked_by: typedIds(data),
      }),
  }));

export function taskButtons(team, task) {
  const blockers = [...task.blocked_by, ...task.missing];
  const offer = (confirm, action, fields, read = () => ({})) => {
    const request = (data) => change(team, { action, task_id: task.id, ...read(data) });
    return opener(
      confirm,
      () => ({ title: `${confirm} ${titleOf(task)}`, fields: fields(), confirm, request }),
      "plain",
    );
  };
  const checkbox = (id) =>
    h("label", h("input", { type: "checkbox", name: "blocked_by", value: id, checked: true }), `#${id}`);
  const ticked = (data) => {
    if (!data.has("blocked_by")) throw new Mistake("Tick at least one task.");
    return { blocked_by: data.getAll("blocked_by") };
  };
  return h(
    "div.task-buttons",
    offer(
      "Assign",
      "assign",
      () => ownerField(team, task.owner),
      (data) => ({ owner: data.get("owner").trim() }),
    ),
    offer("Finish", "complete", () => h("p.dim", "This settles its review too, and cannot be undone.")),
    offer(
      "Block",
      "block",
      () => blockersField(true),
      (data) => ({ blocked_by: typedIds(data) }),
    ),
    blockers.length > 0 &&
      offer(
        "Unblock",
        "unblock",
        () => h("fieldset", h("legend", "Stop waiting for"), blockers.map(checkbox)),
        ticked,
      ),
  );
}
