// Times, on the daemon's clock: the browser's may be another machine's.

import { h } from "./dom.js";

const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const MINUTES = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
let heard; // The daemon's time in its last update, and the browser's when that came.
let isStopped = false;

export const daemonTime = () => (heard ? heard.daemon + (Date.now() - heard.browser) / 1000 : Infinity);
export const now = () => (isStopped ? heard.daemon : daemonTime());
export const seconds = (at) => (typeof at === "string" ? Date.parse(at) / 1000 : at);

/** When a record happened: by its host's clock, unless that cannot be right. */
export const timeOf = ({ at, received }) => (at <= received && at > received - 86400 ? at : received);

export function followClock(daemon) {
  [heard, isStopped] = [{ daemon, browser: Date.now() }, false];
}

/** Out of touch, the page shows the moment of its last update, and nothing counts down. */
export function stopClock() {
  isStopped = Boolean(heard);
}

/** The two largest units, as in `1h 30m`. */
export function duration(length) {
  const whole = Math.max(Math.round(length), 0);
  const first = UNITS.findIndex(([, size]) => whole >= size);
  if (first < 0 || first === UNITS.length - 1) return `${whole}s`;
  const [[unit, size], [smallUnit, smallSize]] = UNITS.slice(first);
  const rest = Math.floor((whole % size) / smallSize);
  return `${Math.floor(whole / size)}${unit}${rest ? `\u00a0${rest}${smallUnit}` : ""}`;
}

export function clock(at, { toTheMinute = false } = {}) {
  const [moment, format] = [seconds(at) * 1000, toTheMinute ? MINUTES : CLOCK];
  const isToday = Math.abs(now() - seconds(at)) < 12 * 3600;
  return isToday ? format.format(moment) : `${DAY.format(moment)} ${format.format(moment)}`;
}

export const until = (at) => h("time", { title: clock(at) }, duration(seconds(at) - now()));
export const since = (at) => h("time", { title: clock(at) }, duration(now() - seconds(at)));
