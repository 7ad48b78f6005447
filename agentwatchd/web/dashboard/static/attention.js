// "Needs a person": one entry for each agent or stuck board, the worst first and among equals the newest.

import { button } from "./actions.js";
import { h } from "./dom.js";
import * as ui from "./components.js";

const AT_FIRST = 6;
const isShadow = ({ team }) => team.mode === "shadow";
const byUrgency = (one, other) =>
  isShadow(one) - isShadow(other) ||
  one.call.rank - other.call.rank ||
  other.call.raised_at.localeCompare(one.call.raised_at) ||
  one.key.localeCompare(other.key);

export const callsOf = (teams) =>
  teams
    .flatMap((team) => [
      { team, call: team.call },
      ...team.members.map((member) => ({ team, member, call: member.call })),
    ])
    .filter(({ call }) => call)
    .map((entry) => ({ ...entry, key: `${entry.team.order}/${entry.member?.order}` }));

export function attentionPanel(teams, view, redraw) {
  const calls = callsOf(teams);
  // While the pointer is on the list, a settled entry keeps its place, so that the next does not slide into it.
  const held = document.querySelector(".attention:hover") ? (view.listed ?? []) : [];
  const settled = held.filter(({ key }) => !calls.some((entry) => entry.key === key));
  const entries = [...calls, ...settled.map((entry) => ({ ...entry, isSettled: true }))].sort(byUrgency);
  view.attentionShown ??= AT_FIRST;
  const room = view.attentionShown + settled.length;
  view.listed = entries.filter(({ call, isSettled }, place) => place < room || call.is_halt || isSettled);
  return (
    entries.length > 0 &&
    h(
      "section.panel.attention",
      { "aria-label": "Needs a person" },
      h("header", h("h2", "Needs a person"), h("span.count", ui.number(calls.length))),
      h("ul", view.listed.map(item)),
      ui.showMore(entries.length - view.listed.length, () => redraw((view.attentionShown += 50))),
    )
  );
}

// On the team's own page the link leads nowhere new.
const showBoard = () => document.querySelector(".board")?.scrollIntoView();

function item({ key, team, member, call, isSettled }) {
  const [href, target] = [ui.linkTo(team.team, member?.member), { team: team.team, member: member?.member }];
  const remedy =
    member && ["nudge", "reset"].includes(call.action)
      ? button(call.action, target)
      : h("a.button", { href, onclick: member ? null : showBoard }, member ? "See why" : "See board");
  return h(
    "li",
    { key, class: isSettled ? "settled" : null },
    ui.who(team.team, member?.member, member?.place),
    h(
      "p",
      { title: call.name },
      team.mode === "shadow" && [ui.shadowTag(), " "],
      ui.sentence(call),
      call.also.map((label) => [" ", ui.tag(label, "warn")]),
    ),
    h(
      "div.buttons",
      // Without its reason, a board's dismissal would take its members' entries too.
      isSettled
        ? h("span.dim", "No longer needs you")
        : [remedy, button("dismiss", member ? target : { ...target, reason: call.name }, { looks: "plain" })],
    ),
  );
}
