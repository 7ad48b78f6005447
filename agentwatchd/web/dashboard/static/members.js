// Members, a line each.

import { h } from "./dom.js";
import * as ui from "./components.js";
import { since, until } from "./time.js";

const COLUMNS = ["Agent", "State", "Work", "Hold", "Next", "Nudges", "Spend"];

/** `rows` are pairs of a team and a member. */
export const memberTable = (rows, { withTeam = false } = {}) =>
  h(
    "table.members",
    h(
      "thead",
      h(
        "tr",
        COLUMNS.map((name) => h("th", { scope: "col", class: name.toLowerCase() + "-cell" }, name)),
      ),
    ),
    h(
      "tbody",
      rows.map(([team, member]) => memberRow(team, member, withTeam)),
    ),
  );

function memberRow(team, member, withTeam) {
  return h(
    "tr",
    { key: member.order, class: member.call ? "flagged" : null },
    h(
      "th.agent-cell",
      { scope: "row" },
      h(
        "div.named",
        h(
          "a",
          { href: ui.linkTo(team.team, member.member), title: `${team.team} / ${member.member}` },
          withTeam ? ui.fullName(team.team, member.member) : ui.keepingTheEnd(member.member),
        ),
        withTeam ? team.mode === "shadow" && ui.shadowTag() : member.lead && ui.tag("Lead"),
        !withTeam && h("span.host", member.host),
      ),
      ui.where(member.place),
    ),
    h("td.state-cell", { title: member.state }, ui.state(member), pendingTool(member.tool)),
    h("td.work-cell", work(member), ui.sessionName(member.place)),
    h("td.hold-cell", { title: member.hold?.name }, hold(member.hold)),
    h("td.next-cell", { title: member.next?.reason }, next(member), pushes(member)),
    h("td.nudges-cell", ui.nudges(team, member)),
    h("td.spend-cell", member.spend),
  );
}

/** All that a search looks through. */
export const textOf = (team, { member, host, status, first, tool, place }) =>
  [
    `${team.team}/${member}`,
    ...[host, status, first, tool?.name],
    ...[place.directory, place.branch, place.title, place.pane, place.session],
  ].join("\n");

const pendingTool = (tool) => tool && h("p.minor", h("bdi", tool.name), " · ", since(tool.since));

const work = ({ open, first, leftover }) =>
  open > 0 &&
  h(
    "div",
    { class: leftover ? "dim" : null },
    leftover > 0 && ui.tag("Left over"),
    h("bdi", { title: first }, first || "Untitled"),
    open > 1 && h("span.dim", `+${ui.number(open - 1)}`),
  );

const hold = (shown) =>
  shown && [
    h("span", { class: shown.name === "busy" ? "dim" : null }, shown.label),
    shown.until && h("p.minor", " for ", until(shown.until)),
  ];

function next({ next, lively }) {
  if (!next) return lively && h("span.dim", "Left alone");
  return h("span", { class: next.action }, next.label, next.at ? [" ", until(next.at)] : "…");
}

const pushes = (member) => (member.queued || member.kept_going) && h("p", ui.pushTags(member));
