// The message that says what came of a press.

import { h, patch } from "./dom.js";

const SHOWN_FOR = 8000;
const results = document.getElementById("results");
let hideTimer;

export function show(title, text, tone) {
  const hide = () => patch(results, []);
  patch(results, [
    h(
      "div.result",
      { class: tone },
      h("div", h("strong", title), text && h("p", text)),
      h("button.plain", { type: "button", "aria-label": "Close", onclick: hide }, "×"),
    ),
  ]);
  clearTimeout(hideTimer);
  if (tone === "good") hideTimer = setTimeout(hide, SHOWN_FOR); // Bad news stays until it is closed.
}

export const showOutcome = ({ text, findings = [], done }) =>
  show(text, findings.map((finding) => finding.text).join(" "), done ? "good" : "warn");
