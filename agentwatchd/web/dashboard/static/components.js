// What more than one page shows.

import { button } from "./actions.js";
import { h } from "./dom.js";
import { since, until } from "./time.js";

const MODES = {
  shadow: ["Shadow mode", "Decisions are recorded and shown, but nothing is sent or halted."],
  auto: ["Auto mode", "Early nudges stay in shadow until the team has been observed for long enough."],
};
const COLUMNS = ["Member", "State", "Work", "Hold", "Next", "Nudges", "Breaker"];
const numbers = new Intl.NumberFormat("en");

export const number = (value) => numbers.format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const byOrder = (one, other) => one.order - other.order;
export const tag = (text, tone = "quiet", title = null) => h("span.tag", { class: tone, title }, text);
export const state = (member) => h("span.state", { class: member.tone }, member.status);
export const linkTo = (team, member) => `#${new URLSearchParams(member ? { team, member } : { team })}`;
export const nothing = (text) => h("p.nothing", text);

export const section = (title, aside, ...body) =>
  h("section.panel", { "aria-label": title }, h("header", h("h2", title), aside), body);

export const showMore = (left, onclick) =>
  left > 0 && h("button.more", { type: "button", onclick }, `Show more (${number(left)} left)`);

export const choice = (key, chosen, onclick, label = key) =>
  h("button.choice", { key, type: "button", "aria-pressed": chosen, onclick }, label);

export const searchBox = (label, oninput) =>
  h("input.search", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    "aria-keyshortcuts": "/",
    maxlength: 200,
    oninput: (event) => oninput(event.target.value.trim()),
  });

/** A sentence of the daemon's, with its one duration kept current. */
export function sentence({ kind, text, at, tail }) {
  const withCode = (words) =>
    words.split(/`(agentwatchd \w+)`/).map((part, index) => (index % 2 ? h("code", part) : part));
  return [withCode(text), at && (kind === "escalation" ? since(at) : until(at)), withCode(tail)];
}

/** The teams of a page in the order in which they appeared, each with its members. */
export function teamsOf(parts) {
  const teams = new Map();
  for (const [name, part] of parts)
    if (name.startsWith("roll/team/")) teams.set(part.order, { ...part, members: [] });
  for (const [name, part] of parts)
    if (name.startsWith("roll/member/")) teams.get(part.of)?.members.push(part);
  for (const team of teams.values()) team.members.sort(byOrder);
  return [...teams.values()].sort(byOrder);
}

export const teamTags = (team) => [
  MODES[team.mode] && tag(MODES[team.mode][0], "shadow", MODES[team.mode][1]),
  team.pause && tag(["Team paused", team.pause.until && [" for ", until(team.pause.until)]], "warn"),
];

export const teamPauseButton = (team) =>
  button(
    team.pause ? "resume" : "pause",
    { team: team.team },
    { label: team.pause ? "Resume team" : "Pause team…" },
  );

/** Everything that a person has been told about and that still holds, oldest first. */
export function attentionPanel(teams, view, redraw) {
  const items = [];
  for (const team of teams) {
    for (const item of team.attention) items.push({ team, item });
    for (const member of team.members)
      for (const item of member.attention) items.push({ team, member, item });
  }
  if (!items.length) return null;
  const isShadow = ({ team }) => team.mode === "shadow";
  items.sort(
    (one, other) => isShadow(one) - isShadow(other) || (one.item.at ?? "").localeCompare(other.item.at ?? ""),
  );
  view.attentionShown ??= 6;
  return h(
    "section.panel.attention",
    { "aria-label": "Needs a person" },
    h("header", h("h2", "Needs a person"), h("span.count", number(items.length))),
    h("ul", items.slice(0, view.attentionShown).map(attentionItem)),
    showMore(items.length - view.attentionShown, () => redraw((view.attentionShown += 50))),
  );
}

// On the team's own page the link leads nowhere new.
const showBoard = () => document.querySelector(".board")?.scrollIntoView();

function attentionItem({ team, member, item }) {
  const href = linkTo(team.team, member?.member);
  const canPress = member && ["nudge", "reset"].includes(item.action);
  return h(
    "li",
    { key: `${(member ?? team).order}/${item.name}` },
    h(
      "a.who",
      { href },
      member ? [h("span.dim", h("bdi", team.team), " / "), h("bdi", member.member)] : team.team,
    ),
    h(
      "p",
      { title: item.name },
      team.mode === "shadow" && [tag("Shadow", "shadow", MODES.shadow[1]), " "],
      sentence(item),
    ),
    canPress
      ? button(item.action, { team: team.team, member: member.member })
      : h("a.button", { href, onclick: member ? null : showBoard }, member ? "See why" : "See board"),
  );
}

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
  const name = h("bdi", member.member);
  return h(
    "tr",
    { key: member.order, class: member.attention.length ? "flagged" : null },
    h(
      "th.member-cell",
      { scope: "row" },
      h(
        "a",
        { href: linkTo(team.team, member.member), title: `${team.team} / ${member.member}` },
        withTeam ? [h("bdi", team.team), h("span.dim", " / ", name)] : name,
      ),
      withTeam ? team.mode === "shadow" && tag("Shadow", "shadow") : member.lead && tag("Lead"),
      !withTeam && h("span.host", member.host),
    ),
    h("td.state-cell", { title: member.state }, state(member)),
    h(
      "td.work-cell",
      member.open > 0 &&
        h(
          "div",
          h("bdi", { title: member.first }, member.first || "Untitled"),
          member.open > 1 && h("span.dim", `+${number(member.open - 1)}`),
        ),
    ),
    h("td.hold-cell", { title: member.hold?.name }, hold(member.hold)),
    h("td.next-cell", { title: member.next?.reason }, next(member)),
    h("td.nudges-cell", nudges(team, member)),
    h("td.breaker-cell", { class: member.breakers.length ? "is-open" : null }, breaker(member)),
  );
}

const hold = (shown) =>
  shown &&
  h(
    "span",
    { class: shown.name === "busy" ? "dim" : null },
    shown.label,
    shown.until && h("span.dim", " · ", until(shown.until)),
  );

function next({ next, lively }) {
  if (!next) return lively && h("span.dim", "Left alone");
  return h("span", { class: next.action }, next.label, next.at ? [" ", until(next.at)] : "…");
}

export function nudges(team, { nudges }) {
  const [used, limit] = [nudges.on_fingerprint, team.limits.nudges_per_fingerprint];
  const title = `${used} of ${limit} on this agenda; ${nudges.today} of ${team.limits.daily_limit} for the day`;
  const pips =
    limit <= 6
      ? Array.from({ length: limit }, (_, index) => h("i", { class: index < used ? "used" : null }))
      : [];
  return h(
    "span.pips",
    { title, class: used >= limit ? "bad" : used ? "info" : "unused" },
    pips,
    h("span", `${used}/${limit}`),
  );
}

export const breaker = ({ breakers }) =>
  breakers.length
    ? tag(breakers.some((each) => !each.until) ? "Latched" : "Tripped", "bad")
    : h("span.dim", "OK");
