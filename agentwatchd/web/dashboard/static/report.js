// What happened while the reader was away, in the daemon's sentences. It is fetched once, not followed.

import { get, reasonOf } from "./api.js";
import { h } from "./dom.js";
import * as ui from "./components.js";
import { clock } from "./time.js";

const RANGES = { "1h": "1 hour", "4h": "4 hours", "12h": "12 hours", "24h": "24 hours", "7d": "7 days" };
const AT_ONCE = 100;

async function load(page, since) {
  const asked = (page.asked = {});
  Object.assign(page.view, { since, shown: page.view.shown ?? AT_ONCE });
  page.redraw();
  await get("report", { since }).then(
    (report) => (asked.report = report),
    (error) => (asked.failure = reasonOf(error)),
  );
  page.redraw();
}

export function reportPage(page) {
  const { view, redraw } = page;
  if (!page.asked) load(page, view.since ?? "12h");
  const { report, failure } = page.asked;
  const choices = Object.entries(RANGES).map(([since, label]) =>
    ui.choice(since, since === view.since, () => load(page, since), label),
  );
  const lines = report?.lines ?? [
    failure ? `The report could not be made: ${failure}` : "Reading the journal…",
  ];
  return {
    title: "Report",
    isLoading: !report,
    body: [
      h(
        "div.heading",
        h(
          "div",
          h("h1", "What happened"),
          lines.map((line) => h("p.dim", line)),
        ),
        h(
          "div.buttons",
          h("div.choices", { role: "group", "aria-label": "How far back" }, choices),
          h("button", { type: "button", onclick: () => load(page, view.since) }, "Refresh"),
          report && h("span.count", `As of ${clock(report.now)}`),
        ),
      ),
      report?.members.length > 0 &&
        h(
          "section.panel.report",
          { "aria-label": "Agents" },
          h("ul", report.members.slice(0, view.shown).map(entry)),
          ui.showMore(report.members.length - view.shown, () => redraw((view.shown += AT_ONCE))),
        ),
    ],
  };
}

const entry = ({ team, member, status, tone, place, lines }) =>
  h(
    "li",
    ui.who(team, member, place),
    ui.state({ status, tone }),
    h(
      "div",
      lines.map((line) => h("p", line)),
    ),
  );
