// Keep going: its buttons, and what is shown of a job. A check is a command, so the page cannot set one.

import { nameOf, opener, sender } from "./actions.js";
import { field, typedDuration } from "./dialog.js";
import { h } from "./dom.js";
import { number } from "./components.js";
import { until } from "./time.js";

export const jobButtons = (target, job) => [
  opener(job ? "Change caps…" : "Keep going…", () => terms(target, job)),
  job && sender("Stop pushing", "keep-going", { ...target, off: true }),
];

const terms = (target, job) => ({
  title: `Keep ${nameOf(target)} going`,
  about: job?.check
    ? "It is pushed until its check passes. The check stays as it is, and caps count from now."
    : "It is pushed until it says that it is done, the time is up or it reaches a cap. Caps count from now.",
  fields: [
    field("For at most", "duration", { placeholder: job ? "Until the same time" : "As configured, or 8h" }),
    field("Cost cap in US dollars", "max_cost", {
      type: "number",
      min: 0.01,
      step: "any",
      value: job?.max_cost,
      placeholder: "None",
    }),
    field("Token cap", "max_tokens", { value: job?.max_tokens, placeholder: "None, or 50M" }),
  ],
  confirm: job ? "Change" : "Keep going",
  request(data) {
    const typed = (name) => data.get(name).trim() || null;
    const duration = typed("duration") && typedDuration(typed("duration"));
    return [
      "keep-going",
      { ...target, duration, max_cost: typed("max_cost"), max_tokens: typed("max_tokens") },
    ];
  },
});

export function jobFacts({ job }) {
  if (!job) return [];
  const caps = [
    job.max_cost && `$${job.max_cost.toFixed(2)}`,
    job.max_tokens && `${number(job.max_tokens)} tokens`,
  ];
  return [
    ["Kept going for", until(job.until)],
    ["Until this passes", job.check && h("code", job.check)],
    ["Cap", caps.filter(Boolean).join(" or ") || "None"],
    ["Spent in this job", job.spent?.text],
  ];
}
