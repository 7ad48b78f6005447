// A member: why it is or is not nudged, and what it has been doing.

import { button, pauseButton } from "./actions.js";
import { activity } from "./charts.js";
import { h } from "./dom.js";
import * as ui from "./components.js";
import { jobButtons, jobFacts } from "./jobs.js";
import { eventLog } from "./records.js";
import { since } from "./time.js";

const KINDS = { state: "State", evidence: "Evidence", hold: "Hold", escalation: "Needs you", next: "Next" };

export function memberPage({ parts, history, view, redraw }) {
  const [team, member, sessions] = ["team", "member", "sessions"].map((name) => parts.get(name));
  const target = { team: team.team, member: member.member };
  const isTripped = member.breakers.length > 0;
  const about = [
    member.lead && "Lead",
    member.host,
    `${member.nudges.today} of ${team.limits.daily_limit} daily nudges used`,
  ];
  return {
    title: `${member.member} · ${team.team}`,
    body: [
      h(
        "div.heading",
        h(
          "div",
          h(
            "div.titled",
            h("h1", team.solo ? `${team.team} / ${member.member}` : member.member),
            ui.state(member),
            ui.pushTags(member),
            member.unwakeable && ui.tag("Cannot be woken when idle", "warn"),
            ui.teamTags(team),
          ),
          h("p.dim", about.filter(Boolean).join(" · ")),
        ),
        h(
          "div.buttons",
          isTripped && button("reset", target, { looks: "primary" }),
          member.call && button("dismiss", target),
          button("nudge", target),
          jobButtons(target, member.job),
          pauseButton(target, member.pause),
          team.pause && ui.teamPauseButton(team),
        ),
      ),
      facts(member),
      verdict(team, member, parts.get("findings"), parts.get("note")),
      activity(history, sessions.shown, member, team.limits, view, redraw),
      h(
        "div.beside",
        eventLog(history, view, redraw),
        h("div.stack", agenda(parts.get("agenda"), member.open), sessionList(sessions)),
      ),
    ],
  };
}

function facts(member) {
  const { place, tool } = member;
  const code = (text) => text && h("code", text);
  const known = [
    ["Directory", code(place.directory)],
    ["Branch", code(place.branch)],
    ["Session name", place.title],
    ["tmux pane", code(place.pane)],
    ["Pending tool", tool && [tool.name, ", for ", since(tool.since)]],
    ["Resume with", code(place.resume)],
    ["Spend", member.spend],
    ...jobFacts(member),
  ].filter(([, value]) => value);
  return (
    known.length > 0 &&
    h(
      "section.panel",
      { "aria-label": "Where it is, and what it spends" },
      h(
        "dl.facts",
        known.map(([name, value]) => h("div", { key: name }, h("dt", name), h("dd", { dir: "auto" }, value))),
      ),
    )
  );
}

function verdict(team, member, findings, note) {
  const finding = (each) =>
    h(
      "li",
      { key: `${each.kind}/${each.name}`, class: each.kind },
      h("span.kind", KINDS[each.kind]),
      h("p", { title: each.name }, ui.sentence(each)),
    );
  return ui.section(
    "Why, and what happens next",
    h(
      "div.aside.gauges",
      h("span", "Nudges ", ui.nudges(team, member)),
      h("span", "Breaker ", ui.breaker(member)),
    ),
    h(
      "ul.findings",
      findings.map(finding),
      note && h("li", h("span.kind", "Last note"), h("p", h("q", { dir: "auto" }, note))),
    ),
  );
}

function agenda(items, size) {
  const item = ({ task, subject, owed }) =>
    h(
      "li",
      h("p", { dir: "auto" }, subject || "Untitled"),
      h("p.dim", task !== subject && [h("bdi", `#${task}`), " · "], owed),
    );
  return ui.section(
    "Agenda",
    h("span.count", ui.number(size)),
    size ? h("ul.list", items.map(item)) : ui.nothing("Nothing is open."),
    size > items.length && ui.nothing(`And ${ui.number(size - items.length)} more, on the team’s board.`),
  );
}

function sessionList({ count, shown }) {
  const standing = (session) => {
    if (session.ended) return ui.tag(session.ended === "lost" ? "Lost" : "Ended");
    if (!session.live) return ui.tag("Replaced");
    return session.turn_open ? ui.tag("In a turn", "good") : ui.tag("Idle");
  };
  const fact = (name, value) => value && [h("dt", name), h("dd", h("code", value))];
  const item = (session) =>
    h(
      "li",
      { key: session.id },
      h("p.titled", h("code", session.id), session.parent && ui.tag("Subagent"), standing(session)),
      session.spend && h("p.dim", session.spend.text),
      h(
        "dl",
        fact("Name", session.title),
        fact("Directory", session.cwd),
        fact("Transcript", session.transcript),
      ),
      session.root &&
        !session.transcript &&
        h("p.dim", "Its host has not said where it keeps the transcript."),
    );
  return ui.section(
    "Sessions",
    h("span.count", ui.number(count)),
    count ? h("ul.list", shown.map(item)) : ui.nothing("None has been seen."),
    count > shown.length && ui.nothing(`And ${ui.number(count - shown.length)} older.`),
  );
}
