// One question at a time. A request that has left cannot be called back, so Cancel is off until its answer.

import { post, reasonOf } from "./api.js";
import { h, patch } from "./dom.js";
import { showOutcome } from "./results.js";

const dialog = document.querySelector("dialog");

/** What is wrong with what the person typed. */
export class Mistake extends Error {}

/** `request` turns the form's data into the path and the body to post. */
export function ask({ title, about, fields, confirm, request }) {
  const draw = ({ isPending = false, complaint } = {}) => {
    const onsubmit = (event) => {
      event.preventDefault();
      if (!isPending) submit(new FormData(event.target));
    };
    dialog.oncancel = () => !isPending;
    patch(dialog, [
      h(
        "form",
        { onsubmit },
        h("h2", { id: "question" }, title),
        about && h("p.dim", about),
        fields,
        h("p.complaint", { role: "alert" }, complaint),
        h(
          "div.buttons",
          h(
            "button",
            { type: "button", disabled: isPending || null, onclick: () => dialog.close() },
            "Cancel",
          ),
          h(
            "button.primary",
            { "aria-disabled": isPending },
            isPending ? "Waiting for the daemon…" : confirm,
          ),
        ),
      ),
    ]);
  };
  const submit = async (data) => {
    const form = dialog.firstChild;
    draw({ isPending: true });
    try {
      showOutcome(await post(...request(data)));
      if (form.isConnected) dialog.close();
    } catch (error) {
      if (form.isConnected) draw({ complaint: error instanceof Mistake ? error.message : reasonOf(error) });
    }
  };
  patch(dialog, []);
  draw();
  dialog.showModal();
}

export const field = (label, name, props = {}) =>
  h("label.field", label, h("input", { name, autocomplete: "off", ...props }));

/** The daemon would read a bare number as seconds, which nobody means here. */
export function typedDuration(typed) {
  const text = typed.trim();
  if (!text) throw new Mistake("Give a duration such as 45m or 1h30m.");
  if (/^[\d.]+$/.test(text)) throw new Mistake(`Give a unit too, as in ${text}m or ${text}h.`);
  return text;
}
