// A team: its members, and its board beside the feed of what was decided.

import { attentionPanel } from "./attention.js";
import { h } from "./dom.js";
import * as ui from "./components.js";
import { memberTable } from "./members.js";
import { feed } from "./records.js";
import { addTaskButton, taskButtons } from "./tasks.js";

const COLUMNS = { pending: "Pending", in_progress: "In progress", review: "Review", done: "Done" };
const REVIEWS = {
  requested: ["Review waits for", "info"],
  started: ["In review with", "info"],
  changes_requested: ["Changes asked by", "warn"],
  approved: ["Approved by", "good"],
};
const MOST_CARDS = 2000;
const MOST_BLOCKERS = 3;

export function teamPage({ parts, history, view, query, redraw, ask }) {
  const [team] = ui.teamsOf(parts);
  view.membersShown ??= 12;
  const rows = team.members.slice(0, view.membersShown).map((member) => [team, member]);
  return {
    title: team.team,
    body: [
      h(
        "div.heading",
        h(
          "div",
          h("div.titled", h("h1", team.team), ui.teamTags(team)),
          h("p.dim", ui.teamFacts(team), team.source && ` · The board is a copy of ${team.source}`),
        ),
        h("div.buttons", ui.teamPauseButton(team)),
      ),
      attentionPanel([team], view, redraw),
      rows.length > 0 &&
        h(
          "section.panel",
          { "aria-label": "Members" },
          memberTable(rows),
          ui.showMore(team.members.length - rows.length, () => redraw((view.membersShown += 100))),
        ),
      h("div.beside", board(team, parts, query, ask), feed(team, history, view, redraw)),
    ],
  };
}

function board(team, parts, query, ask) {
  const column = ([name, title]) => {
    const { count, cards } = parts.get(`column/${name}`);
    const more = () => ask({ cards: Math.min(cards.length + 100, MOST_CARDS) });
    return h(
      "section.column",
      { "aria-label": title },
      h("h3", title, h("span.count", ui.number(count))),
      h(
        "ul",
        { tabindex: cards.length ? 0 : null, "aria-label": `${title} tasks`, "data-scrolls": name },
        cards.map((id) => card(team, parts.get(`card/${id}`))),
        count > cards.length &&
          h(
            "li",
            cards.length < MOST_CARDS
              ? ui.showMore(count - cards.length, more)
              : ui.nothing("Search to find the rest."),
          ),
      ),
    );
  };
  return h(
    "section",
    { "aria-label": "Board" },
    h(
      "div.toolbar",
      h("h2", "Board"),
      h(
        "div.buttons",
        team.tasks > 0 && ui.searchBox("Find a task or owner", query.search, (search) => ask({ search })),
        !team.source && addTaskButton(team),
      ),
    ),
    holdUps(parts.get("hold_ups")),
    team.tasks
      ? h("div.board", { "data-scrolls": "board" }, Object.entries(COLUMNS).map(column))
      : h("div.panel", ui.nothing("No tasks. A member’s own todo list is on its page.")),
  );
}

const holdUps = (worst) =>
  worst.length > 0 &&
  h(
    "ul.panel.hold-ups",
    { "aria-label": "What holds the team up" },
    worst.map(({ task, text, subject }) => h("li", { key: task }, h("b", text), " ", h("bdi.dim", subject))),
  );

function card(team, task) {
  const [reviewText, reviewTone] = REVIEWS[task.review?.state] ?? [];
  const holder = ({ task, member }) => `#${task}${member ? ` (${member})` : ""}`;
  const waitsDirectly = task.blocked_by.every((id) => task.holders.some((each) => each.task === id));
  const mark = (tone, ...text) => h("p.mark", { class: tone }, text);
  return h(
    "li.card",
    { key: task.id, class: task.stuck ? "bad" : task.stalled ? "warn" : task.finished ? "done" : null },
    h("p.subject", { title: task.subject, dir: "auto" }, task.subject || "Untitled"),
    h(
      "p.byline",
      h("bdi.id", `#${task.id}`),
      task.owner ? h("bdi.owner", task.owner) : h("span.dim", "No owner"),
    ),
    task.stalled && mark("warn", h("bdi", task.stalled.member), `: ${task.stalled.status}`),
    task.stuck && mark("bad", h("b", "Stuck: "), task.stuck),
    task.review && mark(reviewTone, reviewText, " ", h("bdi", task.review.reviewer || "a reviewer")),
    task.needs_clarification && mark("warn", `Needs the ${task.needs_clarification}’s answer`),
    task.blocked_by.length > 0 &&
      mark(
        "quiet",
        waitsDirectly && task.holders.length === task.blocked_by.length
          ? `Blocked by ${listed(task.holders.map(holder))}`
          : `Blocked by ${ids(task.blocked_by)}; held up by ${listed(task.holders.map(holder))}`,
      ),
    task.missing.length > 0 && mark("bad", `Blocked by ${ids(task.missing)}, not on the board`),
    task.note && !task.finished && h("p.note", { title: task.note, dir: "auto" }, task.note),
    !task.finished && !team.source && taskButtons(team, task),
  );
}

const ids = (list) => listed(list.map((id) => `#${id}`));

function listed(names) {
  const named = names.slice(0, MOST_BLOCKERS).join(", ");
  return names.length > MOST_BLOCKERS ? `${named} and ${names.length - MOST_BLOCKERS} more` : named;
}
