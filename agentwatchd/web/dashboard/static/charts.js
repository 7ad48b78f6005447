// A member's timeline and step rate, on one time axis.

import { h } from "./dom.js";
import * as ui from "./components.js";
import { spansOf, stepRates } from "./spans.js";
import { clock, duration, now } from "./time.js";
import { dragToZoom, extent, reach, zoomControls } from "./zoom.js";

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
const MOST_NAMED = 3; // In the label of such a one.
let paired = { from: [] };

/** A night's records are paired when they change, not on each tick of the clock. */
function pair(records, sessions, isQueued, window) {
  const from = [records, sessions, isQueued, window];
  if (from.some((each, index) => each !== paired.from[index]))
    paired = { from, lanes: spansOf(records, sessions, isQueued), allRates: stepRates(records, window) };
  return paired;
}

export function activity(history, sessions, member, limits, view, redraw) {
  const { records } = history;
  if (!records.length) return ui.section("Activity", null, ui.nothing("Nothing has happened yet."));
  const isShort = history.hasOlder && records[0].received > reach(view);
  if (isShort) history.needOlder();

  const { lanes, allRates } = pair(records, sessions, member.queued, limits.storm_window);
  const goesOn = [lanes.turns, lanes.waits].some((spans) => spans.some(({ to }) => to === Infinity));
  const [from, to] = extent(records, goesOn, view);
  const isInView = ({ at }) => at >= from && at <= to;
  const x = (at) => Math.min(Math.max((100 * (at - from)) / (to - from), 0), 100);
  const ticks = ticksOf(from, to);
  const [left, right] = view.dragged?.times.map(x).sort((one, other) => one - other) ?? [];
  const grid = [
    ticks.map((at) => h("line.grid", { x1: `${x(at)}%`, x2: `${x(at)}%`, y2: "100%" })),
    view.dragged && h("rect.dragged", { x: `${left}%`, width: `${right - left}%`, height: "100%" }),
  ];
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
  const isAlarm = ({ record }) => ["warn", "trip", "escalate"].includes(record.type);
  const marks = lanes.marks.filter(isInView);
  const rates = allRates.filter(isInView);
  const peak = rates.reduce((most, { steps }) => Math.max(most, steps), 0);
  const rateText = `${ui.count(peak, "step")} in ${duration(limits.storm_window)}`;

  return ui.section(
    "Activity",
    zoomControls([from, to], view, redraw),
    h(
      "div.chart",
      dragToZoom([from, to], view, redraw),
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
          .map((at) => h("text", { x: `${x(at)}%`, y: 14 }, clock(at, { toTheMinute: to - from > 600 }))),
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
      isShort && h("span", history.progress),
      h("span.aside", `Peak: ${rateText}`),
    ),
  );
}

function ticksOf(from, to) {
  const most = innerWidth < 700 ? 3 : 9;
  const step = TICK_STEPS.find((size) => (to - from) / size <= most) ?? (to - from) / most;
  const first = Math.ceil(from / step) * step;
  return Array.from({ length: Math.floor((to - first) / step) + 1 }, (_, index) => first + index * step);
}

function bars(spans, x) {
  const merged = [];
  const isTiny = ({ from, to }) => x(to) - x(from) < FINEST;
  for (const span of spans) {
    const [last, to] = [merged.at(-1), Math.min(span.to, now())];
    const tiny = isTiny({ from: span.from, to });
    const isNear = last?.tiny && last.tone === span.tone && Math.abs(x(span.from) - x(last.to)) < FINEST;
    // A loop of one tool gets a bar of its own as soon as the one before it is wide enough to be seen.
    if (tiny && isNear && (last.label === span.label || isTiny(last))) {
      Object.assign(last, { to: Math.max(last.to, to), label: span.label });
      last.counts.set(span.label, (last.counts.get(span.label) ?? 0) + 1);
    } else merged.push({ ...span, to, tiny, counts: new Map([[span.label, 1]]) });
  }
  return merged.map(({ from, to, tone, counts }) =>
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
      h("title", `${labelOf(counts)}: ${duration(to - from)} from ${clock(from)}`),
    ),
  );
}

/** As in "WebFetch × 612, Bash". */
function labelOf(counts) {
  const commonest = [...counts].sort((one, other) => other[1] - one[1]);
  const named = commonest.map(([label, count]) => (count > 1 ? `${label} × ${ui.number(count)}` : label));
  return named.slice(0, MOST_NAMED).join(", ") + (named.length > MOST_NAMED ? " and others" : "");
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
