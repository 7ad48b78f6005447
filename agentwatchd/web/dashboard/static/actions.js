// The buttons, the pause dialog, and the message that says what came of a press.

import { Refused, post } from "./api.js";
import { h, patch } from "./dom.js";

const LABELS = { nudge: "Nudge now", pause: "Pause…", resume: "Resume", reset: "Reset breaker" };
const SHOWN_FOR = 8000;
const dialog = document.getElementById("pause");
const form = dialog.querySelector("form");
const complaint = document.getElementById("pause-error");
const results = document.getElementById("results");
let hideTimer;

const nameOf = ({ team, member }) => (member ? `${team} / ${member}` : team);

export function button(action, target, { label = LABELS[action], primary = false } = {}) {
  const onclick = (event) => {
    if (event.detail > 1) return; // A double click is one press.
    if (action === "pause") askHowLong(target);
    else send({ action, ...target }).catch(showFailure);
  };
  return h("button", { type: "button", class: primary ? "primary" : null, onclick }, label);
}

async function send(request) {
  // The daemon stays a few seconds to see how a nudge ends.
  if (request.action === "nudge") show(`Asking for a nudge for ${nameOf(request)}…`, "", "quiet");
  const { text, findings, done } = await post("actions", request);
  show(text, findings.map((finding) => finding.text).join(" "), done ? "good" : "warn");
}

const reasonOf = (error) => (error instanceof Refused ? error.message : "The daemon did not answer.");
const showFailure = (error) => show("Not confirmed", reasonOf(error), "bad");

function show(title, text, tone) {
  const hide = () => patch(results, []);
  patch(results, [
    h(
      "div.result",
      { class: tone },
      h("div", h("strong", title), text && h("p", text)),
      h("button.plain", { type: "button", "aria-label": "Dismiss", onclick: hide }, "×"),
    ),
  ]);
  clearTimeout(hideTimer);
  if (tone === "good") hideTimer = setTimeout(hide, SHOWN_FOR); // Bad news stays until it is dismissed.
}

function askHowLong(target) {
  form.reset();
  complaint.textContent = "";
  document.getElementById("pause-title").textContent = `Pause ${nameOf(target)}`;
  form.onsubmit = async (event) => {
    event.preventDefault();
    const chosen = new FormData(form);
    const duration = chosen.get("length") === "other" ? chosen.get("other") : chosen.get("length") || null;
    try {
      await send({ action: "pause", ...target, duration });
      dialog.close();
    } catch (error) {
      complaint.textContent =
        error.status === 422 ? "Give a duration such as 90s, 45m or 1h30m." : reasonOf(error);
    }
  };
  dialog.showModal();
}

form.elements.cancel.onclick = () => dialog.close();
form.elements.other.oninput = () => (form.querySelector("[value=other]").checked = true);
