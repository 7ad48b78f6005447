// A team: its members, and its board beside the feed of what was decided.

import { h } from "./dom.js";
import * as ui from "./components.js";
import { feed } from "./records.js";

const COLUMNS = { pending: "Pending", in_progress: "In progress", review: "Review", done: "Done" };
const REVIEWS = {
  requested: ["Review waits for", "info"],
  started: ["In review with", "info"],
  changes_requested: ["Changes asked by", "warn"],
  approved: ["Approved by", "good"],
};
const MOST_CARDS = 2000;
const MOST_BLOCKERS = 3;

export function teamPage({ parts, records, view, redraw, ask }) {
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
          h(
            "p.dim",
            `${ui.count(team.members.length, "member")} · ${ui.count(team.tasks, "task")}`,
            team.source && ` · The board is a copy of ${team.source}`,
          ),
        ),
        h("div.buttons", ui.teamPauseButton(team)),
      ),
      ui.attentionPanel([team], view, redraw),
      rows.length > 0 &&
        h(
          "section.panel",
          { "aria-label": "Members" },
          ui.memberTable(rows),
          ui.showMore(team.members.length - rows.length, () => redraw((view.membersShown += 100))),
        ),
      h("div.beside", board(team, parts, ask), feed(team, records, view, redraw)),
    ],
  };
}

function board(team, parts, ask) {
  const column = ([name, title]) => {
    const { count, cards } = parts.get(`column/${name}`);
    const more = () => ask({ cards: Math.min(cards.length + 100, MOST_CARDS) });
    return h(
      "section.column",
      { "aria-label": title },
      h("h3", title, h("span.count", ui.number(count))),
      h(
        "ul",
        { tabindex: cards.length ? 0 : null, "aria-label": `${title} tasks` },
        cards.map((id) => card(parts.get(`card/${id}`))),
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
      team.tasks > 0 && ui.searchBox("Find a task or owner", (search) => ask({ search })),
    ),
    team.tasks
      ? h("div.board", Object.entries(COLUMNS).map(column))
      : h(
          "div.panel",
          ui.nothing([
            "No tasks. ",
            h("code", "agentwatchd task add"),
            " puts one here; a member’s own todo list is on its page.",
          ]),
        ),
  );
}

function card(task) {
  const [reviewText, reviewTone] = REVIEWS[task.review?.state] ?? [];
  const holder = task.held_up_by;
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
    task.stalled && mark("warn", h("bdi", task.stalled), " has stalled"),
    task.stuck && mark("bad", h("b", "Stuck: "), task.stuck),
    task.review && mark(reviewTone, reviewText, " ", h("bdi", task.review.reviewer || "a reviewer")),
    task.needs_clarification && mark("warn", `Needs the ${task.needs_clarification}’s answer`),
    task.blocked_by.length > 0 &&
      mark(
        "quiet",
        `Blocked by ${ids(task.blocked_by)}`,
        holder?.member && [
          !task.blocked_by.includes(holder.task) && ` → #${holder.task}`,
          " (",
          h("bdi", holder.member),
          ")",
        ],
      ),
    task.missing.length > 0 && mark("bad", `Blocked by ${ids(task.missing)}, not on the board`),
    task.note && !task.finished && h("p.note", { title: task.note, dir: "auto" }, task.note),
  );
}

function ids(list) {
  const named = list
    .slice(0, MOST_BLOCKERS)
    .map((id) => `#${id}`)
    .join(", ");
  return list.length > MOST_BLOCKERS ? `${named} and ${list.length - MOST_BLOCKERS} more` : named;
}
