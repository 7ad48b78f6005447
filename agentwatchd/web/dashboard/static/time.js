// Times, on the daemon's clock: the browser's may be another machine's.

import { h } from "./dom.js";

const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
let offset = 0;

export const now = () => Date.now() / 1000 + offset;
export const seconds = (at) => (typeof at === "string" ? Date.parse(at) / 1000 : at);

/** When a record happened: by its host's clock, unless that cannot be right. */
export const timeOf = ({ at, received }) => (at <= received && at > received - 86400 ? at : received);

export function followClock(daemonNow) {
  offset = daemonNow - Date.now() / 1000;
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

export function clock(at) {
  const moment = seconds(at) * 1000;
  const isToday = Math.abs(now() - seconds(at)) < 12 * 3600;
  return isToday ? CLOCK.format(moment) : `${DAY.format(moment)} ${CLOCK.format(moment)}`;
}

export const until = (at) => h("time", { title: clock(at) }, duration(seconds(at) - now()));
export const since = (at) => h("time", { title: clock(at) }, duration(now() - seconds(at)));
