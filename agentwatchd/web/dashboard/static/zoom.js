// Which stretch of time a member's chart shows: a range up to now, or a window that the reader has chosen.

import { h } from "./dom.js";
import * as ui from "./components.js";
import { now, timeOf } from "./time.js";

const RANGES = { All: Infinity, "12 hours": 12 * 3600, "1 hour": 3600, "10 min": 600, "1 min": 60 };
const NARROWEST = 2;
const SHORTEST_DRAG = 8; // Pixels.

/** The earliest time that the chart asks for. */
export const reach = (view) => view.window?.[0] ?? now() - RANGES[(view.range ??= "12 hours")];

/** A long range stops soon after its last record, so that a silence does not squeeze the work into a sliver. */
export function extent(records, goesOn, view) {
  const start = reach(view);
  if (view.window) return view.window;
  const times = records.map(timeOf).filter((at) => at >= start);
  if (RANGES[view.range] <= 3600 || !times.length) return [start, now()];
  const [first, last] = [times.reduce((a, b) => Math.min(a, b)), times.reduce((a, b) => Math.max(a, b))];
  const end = goesOn ? now() : Math.min(now(), last + Math.max((last - first) / 2, 20));
  const length = Math.max(end - first, 10);
  return [end - length * 1.01, end + length * 0.01];
}

export function zoomControls([from, to], view, redraw) {
  const move = (label, symbol, shift, scale) => {
    const length = Math.min(Math.max((to - from) * scale, NARROWEST), 10 * 365 * 86400);
    const end = Math.min((from + to + length) / 2 + shift * length, Math.max(now(), to));
    const onclick = () => redraw((view.window = [end - length, end]));
    return h("button.choice", { type: "button", "aria-label": label, title: label, onclick }, symbol);
  };
  const choose = (range) => () => redraw(Object.assign(view, { range, window: null }));
  const ranges = Object.keys(RANGES).map((name) =>
    ui.choice(name, !view.window && name === view.range, choose(name)),
  );
  return [
    h("div.choices", { role: "group", "aria-label": "Time range" }, ranges),
    h(
      "div.choices",
      { role: "group", "aria-label": "Zoom" },
      move("Earlier", "‹", -0.5, 1),
      move("Zoom out", "−", 0, 2),
      move("Zoom in", "+", 0, 0.5),
      move("Later", "›", 0.5, 1),
    ),
  ];
}

/** The chart's handlers, by which dragging across it zooms in. `view.dragged` holds the two times. */
export function dragToZoom([from, to], view, redraw) {
  const timeAt = ({ currentTarget, clientX }) => {
    const { left, width } = currentTarget.querySelector(".lane").getBoundingClientRect();
    return from + (to - from) * Math.min(Math.max((clientX - left) / width, 0), 1);
  };
  const drop = () => redraw((view.dragged = null));
  return {
    onpointerdown: (event) =>
      void (view.dragged = { x: event.clientX, times: [timeAt(event), timeAt(event)] }),
    onpointermove: (event) => void (view.dragged && redraw((view.dragged.times[1] = timeAt(event)))),
    onpointerup(event) {
      if (view.dragged && Math.abs(event.clientX - view.dragged.x) >= SHORTEST_DRAG) {
        const [start, end] = [view.dragged.times[0], timeAt(event)].sort((one, other) => one - other);
        view.window = [start, Math.max(end, start + NARROWEST)];
      }
      drop();
    },
    onpointerleave: drop,
  };
}
