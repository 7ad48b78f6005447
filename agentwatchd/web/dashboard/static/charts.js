// A member's timeline and step rate, on one time axis.

import { h } from "./dom.js";
import * as ui from "./components.js";
import { MOST_RECORDS } from "./records.js";
import { spansOf, stepRates } from "./spans.js";
import { clock, duration, now, timeOf } from "./time.js";

const RANGES = { All: null, "1 hour": 3600, "10 min": 600, "1 min": 60 };
const TICK_STEPS = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400, 172800, 604800,
];
const SHAPES = { nudge: "M0-6 6 5H-6Z", trip: "M-5-5H5V5H-5Z", escalate: "M0-6.5 6.5 0 0 6.5-6.5 0Z" };
const DOT = "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0";
const LEGEND = [
  ["nudge", "info", "Nudge"],
  ["accept", "good", "Report"],
  ["escalate", "bad", "Escalation"],
  ["trip", "bad", "Trip"],
];
const BARS = 160;
const FINEST = 0.15; // Percent of the width: spans that are closer than this are drawn as one.

export function activity(records, sessions, limits, view, redraw) {
  view.range ??= "All";
  const choices = Object.keys(RANGES).map((name) =>
    ui.choice(name, name === view.range, () => redraw((view.range = name))),
  );
  const aside = h("div.choices", { role: "group", "aria-label": "Time range" }, choices);
  if (!records.length) return ui.section("Activity", null, ui.nothing("Nothing has happened yet."));

  const lanes = spansOf(records, sessions, now());
  const [from, to] = extent(records, sessions, RANGES[view.range]);
  const x = (at) => Math.min(Math.max((100 * (at - from)) / (to - from), 0), 100);
  const ticks = ticksOf(from, to);
  const grid = ticks.map((at) => h("line.grid", { x1: `${x(at)}%`, x2: `${x(at)}%`, y2: "100%" }));
  const lane = (name, label, className, shapes) => [
    h("span.lane-name", name),
    h("svg", { class: className, role: "img", "aria-label": `${name}: ${label}` }, grid, shapes),
  ];
  const spanLane = (name, spans) => {
    const inView = spans.filter((span) => span.to >= from && span.from <= to);
    return lane(name, inView.length, "lane", bars(inView, x));
  };
  const markLane = (name, shown) =>
    lane(
      name,
      shown.length,
      "lane",
      shown.map((mark) => marker(mark, x)),
    );
  const isAlarm = ({ record }) => ["trip", "escalate"].includes(record.type);
  const marks = lanes.marks.filter(({ at }) => at >= from);
  const rates = stepRates(records, limits.storm_window).filter(({ at }) => at >= from);
  const peak = Math.max(0, ...rates.map(({ steps }) => steps));
  const rateText = `${ui.count(peak, "step")} in ${duration(limits.storm_window)}`;

  return ui.section(
    "Activity",
    aside,
    h(
      "div.chart",
      spanLane("Turns", lanes.turns),
      lanes.subagents.length > 0 && spanLane("Subagents", lanes.subagents),
      spanLane("Tools", lanes.tools),
      spanLane("Waits", lanes.waits),
      markLane(
        "Messages",
        marks.filter((mark) => !isAlarm(mark)),
      ),
      markLane("Alarms", marks.filter(isAlarm)),
      lane("Step rate", `at most ${rateText}`, "rate", ratePlot(rates, peak, limits, x)),
      h("span"),
      h(
        "svg.axis",
        { "aria-hidden": true },
        ticks
          .filter((at) => x(at) > 4 && x(at) < 96)
          .map((at) => h("text", { x: `${x(at)}%`, y: 14 }, clock(at))),
      ),
    ),
    h(
      "p.legend",
      LEGEND.map(([type, tone, name]) =>
        h(
          "span",
          h("svg", { viewBox: "-7 -7 14 14" }, h("path.marker", { class: tone, d: SHAPES[type] ?? DOT })),
          name,
        ),
      ),
      marks.some(({ record }) => record.shadow) && h("span", "Hollow: shadow, recorded only"),
      records.length >= MOST_RECORDS && h("span", `Nothing before ${clock(timeOf(records[0]))} is drawn`),
      h("span.aside", `Peak: ${rateText}`),
    ),
  );
}

/** "All" stops soon after the last record, so that a long silence does not squeeze the work into a sliver. */
function extent(records, sessions, range) {
  if (range) return [now() - range, now()];
  const times = records.map(timeOf);
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const isBusy = sessions.some((session) => session.turn_open);
  const end = isBusy ? now() : Math.min(now(), last + Math.max((last - first) / 2, 20));
  const length = Math.max(end - first, 10);
  return [end - length * 1.01, end + length * 0.01];
}

function ticksOf(from, to) {
  const most = innerWidth < 700 ? 3 : 9;
  const step = TICK_STEPS.find((size) => (to - from) / size <= most) ?? (to - from) / most;
  const first = Math.ceil(from / step) * step;
  return Array.from({ length: Math.floor((to - first) / step) + 1 }, (_, index) => first + index * step);
}

function bars(spans, x) {
  const merged = [];
  for (const span of spans) {
    const last = merged.at(-1);
    const isTiny = x(span.to) - x(span.from) < FINEST;
    if (isTiny && last?.tone === span.tone && Math.abs(x(span.from) - x(last.to)) < FINEST) {
      Object.assign(last, { to: Math.max(last.to, span.to), more: last.more + 1 });
    } else merged.push({ ...span, more: 0 });
  }
  return merged.map(({ from, to, tone, label, more }) =>
    h(
      "rect.span",
      {
        class: tone,
        x: `${x(from)}%`,
        width: `${Math.max(x(to) - x(from), FINEST)}%`,
        y: 6,
        height: 14,
        rx: 2,
      },
      h("title", `${label}${more ? ` and ${more} more` : ""}: ${duration(to - from)} from ${clock(from)}`),
    ),
  );
}

const marker = ({ at, record, label }, x) =>
  h(
    "svg",
    { x: `${x(at)}%`, y: 13 },
    h(
      "path.marker",
      { class: `${record.tone} ${record.shadow ? "hollow" : ""}`, d: SHAPES[record.type] ?? DOT },
      h("title", `${clock(at)} ${label}`),
    ),
  );

function ratePlot(rates, peak, { storm_steps: limit, storm_window: window }, x) {
  const y = (steps) => 100 - (100 * steps) / (Math.max(peak, limit) * 1.3);
  const highest = new Map();
  for (const { at, steps } of rates) {
    const bar = Math.min(Math.floor((x(at) * BARS) / 100), BARS - 1);
    highest.set(bar, Math.max(steps, highest.get(bar) ?? 0));
  }
  return [
    [...highest].map(([bar, steps]) =>
      h(
        "rect.steps",
        {
          class: steps > limit ? "bad" : "info",
          x: `${(100 * bar) / BARS}%`,
          width: `${75 / BARS}%`,
          y: `${y(steps)}%`,
          height: `${100 - y(steps)}%`,
        },
        h("title", `${ui.count(steps, "step")} in ${duration(window)}`),
      ),
    ),
    h("line.limit", { x2: "100%", y1: `${y(limit)}%`, y2: `${y(limit)}%` }),
    h("text.limit", { x: 4, y: `${y(limit)}%`, dy: -5 }, `Limit: ${limit} steps in ${duration(window)}`),
  ];
}
