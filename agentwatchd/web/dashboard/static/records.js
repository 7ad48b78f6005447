// Journal records as a team's feed and as a member's log. Decisions arrive worded by the daemon.

import { h } from "./dom.js";
import * as ui from "./components.js";
import { clock, since } from "./time.js";

export const MOST_RECORDS = 2000;
const ROUTINE = new Set(["step", "tool_started", "tool_finished", "runtime_activity", "stall"]);
const NOT_NEWS = new Set(["stall", "delivery", "forget"]);
const ORIGINS = { person: "By a person", nudge: "By a nudge", host: "By its host" };
const plain = (name = "") => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

const EVENTS = {
  turn_started: (event) => ["Turn started", ORIGINS[event.origin]],
  turn_settled: (event) => [
    "Turn ended",
    [
      plain(event.outcome),
      event.asked && "on a question",
      event.background && `${ui.count(event.background, "job")} left running`,
    ]
      .filter(Boolean)
      .join(", "),
  ],
  step: (event) => ["Step", event.empty && "Without a model call"],
  tool_started: (event) => ["Tool started", event.tool],
  tool_finished: (event) => ["Tool finished", event.tool],
  runtime_activity: () => ["Output"],
  input_requested: (event) => [event.kind === "question" ? "Asked a question" : "Asked for permission"],
  input_resolved: () => ["Got its answer"],
  provider_waiting: (event) => [
    "Waiting for its provider",
    event.retry_at && `Until ${clock(event.retry_at)}`,
  ],
  session_started: (event) => [event.parent ? "Subagent started" : "Session started", event.cwd],
  session_ended: (event) => ["Session ended", plain(event.outcome)],
  todos_replaced: () => ["Todo list changed"],
  member_joined: (event) => ["Joined the team", event.lead && "As its lead"],
  member_left: () => ["Left the team"],
  report: (event) => ["Sent a report", plain(event.state)],
  nudge_requested: () => ["Nudge asked for", "By an operator"],
  paused: (event) => ["Paused", event.until ? `Until ${clock(event.until)}` : "Until resumed"],
};

export function wordsOf(record) {
  if (record.title) return [record.title, record.why];
  return EVENTS[record.type]?.(record) ?? [plain(record.type)];
}

const shadowTag = (record) =>
  record.shadow && ui.tag("Shadow", "shadow", "Recorded only: nothing was sent or halted.");

const exactText = (record) =>
  record.text &&
  h("details.sent", h("summary", record.shadow ? "Text, not sent" : "Exact text"), h("pre", record.text));

export function feed(team, records, view, redraw) {
  const deliveries = new Map(
    records.filter(({ type }) => type === "delivery").map((each) => [each.id, each]),
  );
  const news = records.filter(({ type }) => !NOT_NEWS.has(type)).reverse();
  view.feedShown ??= 40;

  const entry = (record) => {
    const delivery = deliveries.get(record.id);
    const isMessage = record.text && !record.shadow;
    return h(
      "li",
      { key: record.seq, class: record.shadow ? "shadow" : record.tone },
      h(
        "p.what",
        h("b", { title: record.reason }, record.title),
        h("span.dim", { "aria-hidden": true }, "·"),
        record.member ? h("a", { href: ui.linkTo(team.team, record.member) }, record.member) : "the board",
        shadowTag(record),
        isMessage && (delivery ? ui.tag(delivery.title, delivery.tone) : ui.tag("Sending…")),
        h("span.when", since(record.at), " ago"),
      ),
      record.why &&
        h("p.why", record.why, delivery?.why && ` ${delivery.title}: ${delivery.why.toLowerCase()}.`),
      exactText(record),
    );
  };
  return h(
    "section",
    { "aria-label": "Feed" },
    h("div.toolbar", h("h2", "Nudges, reports and escalations")),
    h(
      "div.panel.feed",
      news.length ? h("ol", news.slice(0, view.feedShown).map(entry)) : ui.nothing("None so far."),
      ui.showMore(news.length - view.feedShown, () => redraw((view.feedShown += 100))),
    ),
  );
}

export function eventLog(records, view, redraw) {
  const listed = records.filter(({ type }) => view.withRoutine || !ROUTINE.has(type)).reverse();
  const manySessions = new Set(records.map((record) => record.session).filter(Boolean)).size > 1;
  view.logShown ??= 30;

  const line = (record) => {
    const [title, detail] = wordsOf(record);
    return h(
      "li",
      { key: record.seq },
      h("time.dim", clock(record.received)),
      h(
        "span.what",
        { title: record.type },
        record.tone ? h("span.state", { class: record.tone }, title) : h("span.event", title),
      ),
      h(
        "div.detail",
        shadowTag(record),
        " ",
        detail,
        manySessions && record.session && h("code.dim", record.session),
        exactText(record),
      ),
    );
  };
  const onchange = (event) => redraw((view.withRoutine = event.target.checked));
  return ui.section(
    "Event log",
    h("label.aside", h("input", { type: "checkbox", onchange }), "Show steps and tools"),
    listed.length ? h("ol.log", listed.slice(0, view.logShown).map(line)) : ui.nothing("No events to show."),
    ui.showMore(listed.length - view.logShown, () => redraw((view.logShown += 200))),
  );
}
