// The buttons.

import { post, reasonOf } from "./api.js";
import { ask, typedDuration } from "./dialog.js";
import { h } from "./dom.js";
import { isStray } from "./pointer.js";
import { show, showOutcome } from "./results.js";

const LABELS = { nudge: "Nudge now", resume: "Resume", reset: "Reset breaker", dismiss: "Dismiss" };
const LENGTHS = { "15m": "15 minutes", "1h": "1 hour", "8h": "8 hours", "": "Until resumed" };
const REST = 2000; // After its answer a button takes no press for this long, so that a hasty one is not two.
const presses = new Map(); // Each is "pending" or "resting".

export const nameOf = ({ team, member }) => (member ? `${team} / ${member}` : team);

/** A button that acts at once. `looks` is its class. */
export function sender(label, path, body, looks) {
  const press = JSON.stringify([path, body]);
  const mark = (stage) => {
    if (stage) presses.set(press, stage);
    else presses.delete(press);
    dispatchEvent(new Event("redraw"));
  };
  const onclick = async (event) => {
    if (event.detail > 1 || presses.has(press)) return;
    if (isStray(event))
      return show("Nothing was done", "That button had just moved under the pointer.", "warn");
    mark("pending");
    await post(path, body).then(showOutcome, (error) => show("Not confirmed", reasonOf(error), "bad"));
    mark("resting");
    setTimeout(mark, REST);
  };
  const [busy, disabled] = [presses.get(press) === "pending", presses.has(press)];
  const marks = { "data-press": press, "aria-busy": busy, "aria-disabled": disabled };
  return h("button", { type: "button", class: looks, onclick, ...marks }, label);
}

/** A button that asks first. */
export function opener(label, question, looks) {
  const onclick = (event) => void (event.detail > 1 || ask(question()));
  return h("button", { type: "button", class: looks, onclick }, label);
}

export const button = (action, target, { label = LABELS[action], looks } = {}) =>
  sender(label, "actions", { action, ...target }, looks);

/** `what` completes the label, as in "Pause team…". */
export const pauseButton = (target, isPaused, what = "") =>
  isPaused
    ? button("resume", target, { label: `Resume${what}` })
    : opener(`Pause${what}…`, () => howLong(`Pause ${nameOf(target)}`, { action: "pause", ...target }));

export const pauseAllButton = () =>
  opener("Pause all…", () => howLong("Pause every session, and new ones too", { action: "pause_all" }));

function howLong(title, pause) {
  const option = ([value, label]) =>
    h("label", h("input", { type: "radio", name: "span", value, checked: value === "1h" || null }), label);
  const oninput = (event) => (event.target.form.elements.span.value = "other");
  return {
    title,
    about: "Nudges and alerts wait. Agents keep running, and the breaker still works.",
    fields: h(
      "fieldset",
      h("legend", "For how long?"),
      Object.entries(LENGTHS).map(option),
      h(
        "div.other",
        option(["other", "Other"]),
        h("input", { name: "other", "aria-label": "Other duration", placeholder: "1h30m", oninput }),
      ),
    ),
    confirm: "Pause",
    request(data) {
      const chosen = data.get("span");
      const duration = chosen === "other" ? typedDuration(data.get("other")) : chosen || null;
      return ["actions", { ...pause, duration }];
    },
  };
}

// A held Enter would press again and again, and go on through a dialog that it opened.
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
