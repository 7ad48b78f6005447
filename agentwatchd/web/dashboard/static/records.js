// Journal records as a team's feed and as a member's log. They arrive worded by the daemon.

import { h } from "./dom.js";
import * as ui from "./components.js";
import { clock, since, timeOf } from "./time.js";

const ROUTINE = new Set(["step", "tool_started", "tool_finished", "runtime_activity", "usage"]);
const NOT_NEWS = new Set(["delivery", "forget"]);

const shadowTag = (record) => record.shadow && ui.shadowTag();

/** The end of a list that shows `shown` of its `total` lines. While it is short of them, older ones load. */
function ending(history, { total, shown, mayHaveOlder = history.hasOlder }, none, onMore) {
  if (total > shown) {
    const older = h("button.more", { type: "button", onclick: onMore }, "Show older");
    return mayHaveOlder ? older : ui.showMore(total - shown, onMore);
  }
  if (mayHaveOlder) history.needOlder();
  return mayHaveOlder ? ui.nothing(history.progress) : total === 0 && ui.nothing(none);
}

const exactText = (record) =>
  record.text &&
  h("details.sent", h("summary", record.shadow ? "Text, not sent" : "Exact text"), h("pre", record.text));

export function feed(team, history, view, redraw) {
  const { records } = history;
  const deliveries = new Map(
    records.filter(({ type }) => type === "delivery").map((each) => [each.id, each]),
  );
  const news = records.filter(({ type }) => !NOT_NEWS.has(type)).reverse();
  view.feedShown ??= 40;

  const entry = (record) => {
    const delivery = deliveries.get(record.id);
    const isMessage = record.text && record.id && !record.shadow;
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
      { "data-scrolls": "feed" },
      h("ol", news.slice(0, view.feedShown).map(entry)),
      ending(history, { total: news.length, shown: view.feedShown }, "None so far.", () =>
        redraw((view.feedShown += 100)),
      ),
    ),
  );
}

/** It keeps to the timeline's window, once the reader has zoomed or moved that. */
export function eventLog(history, view, redraw) {
  const [{ records }, [from, to]] = [history, view.window ?? [-Infinity, Infinity]];
  const isListed = (record) =>
    (view.withRoutine || !ROUTINE.has(record.type)) && timeOf(record) >= from && timeOf(record) <= to;
  const listed = records.filter(isListed).reverse();
  const shown = listed.slice(0, (view.logShown ??= 30));
  const manySessions = new Set(shown.map((record) => record.session).filter(Boolean)).size > 1;

  const line = (record) =>
    h(
      "li",
      { key: record.seq },
      h("time.dim", clock(timeOf(record))),
      h(
        "span.what",
        { title: record.type },
        record.tone ? h("span.state", { class: record.tone }, record.title) : h("span.event", record.title),
      ),
      h(
        "div.detail",
        shadowTag(record),
        " ",
        [record.why, record.ends && `Until ${clock(record.ends)}`].filter(Boolean).join(". "),
        manySessions && record.session && h("code.dim", record.session),
        exactText(record),
      ),
    );
  const onchange = (event) => redraw((view.withRoutine = event.target.checked));
  const mayHaveOlder = history.hasOlder && records[0].received > from;
  return ui.section(
    "Event log",
    [
      view.window && h("span.count", `${clock(from)} to ${clock(to)}`),
      h(
        "label.aside",
        h("input", { type: "checkbox", checked: view.withRoutine || null, onchange }),
        "Show steps and tools",
      ),
    ],
    h("ol.log", shown.map(line)),
    ending(history, { total: listed.length, shown: view.logShown, mayHaveOlder }, "No events to show.", () =>
      redraw((view.logShown += 200)),
    ),
  );
}
