// What more than one page shows.

import { button, pauseButton } from "./actions.js";
import { h } from "./dom.js";
import { clock, since, until } from "./time.js";

const MODES = {
  shadow: ["Shadow mode", "Decisions are recorded and shown, but nothing is sent or halted."],
  auto: ["Auto mode", "Early nudges stay in shadow until the team has been observed for long enough."],
};
const numbers = new Intl.NumberFormat("en");

export const number = (value) => numbers.format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const byOrder = (one, other) => one.order - other.order;
export const tag = (text, tone = "quiet", title = null) => h("span.tag", { class: tone, title }, text);
export const shadowTag = () => tag("Shadow", "shadow", MODES.shadow[1]);
export const state = ({ tone, status, status_until: end }) =>
  h("span.state", { class: tone }, status, end && ` until ${clock(end, { toTheMinute: true })}`);
export const linkTo = (team, member) => `#${new URLSearchParams(member ? { team, member } : { team })}`;
export const nothing = (text) => h("p.nothing", text);

export const section = (title, aside, ...body) =>
  h("section.panel", { "aria-label": title }, h("header", h("h2", title), aside), body);

export const showMore = (left, onclick) =>
  left > 0 && h("button.more", { type: "button", onclick }, `Show more (${number(left)} left)`);

export const choice = (key, chosen, onclick, label = key) =>
  h("button.choice", { key, type: "button", "aria-pressed": chosen, onclick }, label);

export const searchBox = (label, value, oninput) =>
  h("input.search", {
    type: "search",
    value,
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
    if (name.startsWith("roll/team/"))
      teams.set(part.order, { ...part, members: [], spend: parts.get(`roll/spend/${part.order}`) });
  for (const [name, part] of parts)
    if (name.startsWith("roll/member/")) teams.get(part.of)?.members.push(part);
  for (const team of teams.values()) team.members.sort(byOrder);
  return [...teams.values()].sort(byOrder);
}

export const teamTags = (team) => [
  MODES[team.mode] && tag(MODES[team.mode][0], "shadow", MODES[team.mode][1]),
  team.pause &&
    tag(
      [team.solo ? "Paused" : "Team paused", team.pause.until && [" for ", until(team.pause.until)]],
      "warn",
    ),
];

export const teamPauseButton = (team) =>
  pauseButton({ team: team.team }, team.pause, team.solo ? " session" : " team");

export const pauseOfAll = (switches) =>
  switches?.pause &&
  h(
    "div.notice.warn",
    h(
      "p",
      h("b", "Everything is paused", switches.pause.until && [" for ", until(switches.pause.until)], ". "),
      "No session is nudged, and new ones are paused too.",
    ),
    button("resume_all", {}, { label: "Resume all" }),
  );

export const pushTags = ({ queued, kept_going }) => [
  queued && tag("Nudge queued", "info"),
  " ",
  kept_going && tag("Kept going", "good"),
];

/** Names and paths differ at their ends, so one that does not fit loses its start. */
export const keepingTheEnd = (...text) => h("span.keep-end", h("bdi", { dir: "ltr" }, text));

export const fullName = (team, member) =>
  keepingTheEnd(h("bdi", team), member && h("span.dim", " / ", h("bdi", member)));

export const where = ({ directory, branch, pane }) =>
  (directory || pane) &&
  h(
    "p.minor.where",
    {
      title: [directory, branch && `on ${branch}`, pane && `in tmux pane ${pane}`].filter(Boolean).join(" "),
    },
    keepingTheEnd(directory),
    branch && h("span.branch", keepingTheEnd(branch)),
    pane && h("code", pane),
  );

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

export const teamFacts = (team) =>
  [count(team.members.length, "member"), count(team.tasks, "task"), team.spend].filter(Boolean).join(" · ");

export const who = (team, member, place) =>
  h(
    "div.who",
    h("a", { href: linkTo(team, member) }, fullName(team, member)),
    place && [where(place), sessionName(place)],
  );

export const sessionName = ({ title }) => title && h("p.minor", h("q", { dir: "auto" }, title));
