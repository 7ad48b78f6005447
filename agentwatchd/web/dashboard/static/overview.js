// The first page: what needs a person, then every member.

import { pauseAllButton } from "./actions.js";
import { attentionPanel, callsOf } from "./attention.js";
import { h } from "./dom.js";
import * as ui from "./components.js";
import { memberTable, textOf } from "./members.js";

const ROWS_AT_ONCE = 150;
const ROWS_PER_TEAM = 25;
const TONES = ["bad", "warn", "info", "good", "quiet"];

export function overview({ parts, view, redraw }) {
  const [teams, switches] = [ui.teamsOf(parts), parts.get("switches")];
  if (!teams.length) return { title: "No agents yet", body: [firstSteps(), ignored(switches)] };
  view.rowsShown ??= ROWS_AT_ONCE;

  const current = teams.filter((team) => !team.finished);
  const finished = teams.filter((team) => team.finished).reverse();
  const members = current.flatMap((team) => team.members);
  const needy = callsOf(current).length;
  const headline = needy
    ? `${ui.count(needy, "thing")} need${needy === 1 ? "s" : ""} a person`
    : "Nobody needs you";
  const refine = (change) => redraw(Object.assign(view, change, { rowsShown: ROWS_AT_ONCE }));

  return {
    title: needy ? `(${needy}) Overview` : "Overview",
    body: [
      h(
        "div.heading",
        h("div", h("h1", headline), h("p.dim", watching(current))),
        tally(members, view.status, (status) => refine({ status })),
      ),
      attentionPanel(current, view, redraw),
      h(
        "div.toolbar",
        h("h2", view.status ? `Agents: ${view.status.toLowerCase()}` : "Agents"),
        h(
          "div.buttons",
          ui.searchBox("Find a name, path, branch or work", view.search, (search) => refine({ search })),
          h("a.button", { href: "#report" }, "Report"),
          !switches.pause && pauseAllButton(),
        ),
      ),
      teamPanels(current, view, redraw),
      finishedPanel(matchingRows(finished, view), view, redraw),
      ignored(switches),
    ],
  };
}

function watching(teams) {
  const real = teams.filter((team) => !team.solo);
  const members = real.reduce((sum, team) => sum + team.members.length, 0);
  const watched = [
    teams.length > real.length && ui.count(teams.length - real.length, "session"),
    real.length && `${ui.count(members, "member")} in ${ui.count(real.length, "team")}`,
  ];
  return `Watching ${watched.filter(Boolean).join(" and ") || "no session"}`;
}

const ignored = ({ ignored: directories }) =>
  directories.length > 0 && h("p.dim", "Ignored: ", h("code", directories.join(", ")));

function tally(members, chosen, choose) {
  const groups = new Map(chosen ? [[chosen, { tone: "quiet", size: 0 }]] : []);
  for (const { status, tone } of members)
    groups.set(status, { tone, size: (groups.get(status)?.size ?? 0) + 1 });
  const rank = ([, { tone }]) => TONES.indexOf(tone);
  const sorted = [...groups].sort((one, other) => rank(one) - rank(other) || one[0].localeCompare(other[0]));
  return h(
    "div.tally",
    h(
      "div.shares",
      { "aria-hidden": true },
      sorted.map(([status, { tone, size }]) =>
        h("i", { key: status, class: tone, style: `flex-grow:${size}` }),
      ),
    ),
    h(
      "div.choices",
      { role: "group", "aria-label": "Show only" },
      sorted.map(([status, { tone, size }]) => {
        const label = h("span.state", { class: tone }, h("b", ui.number(size)), ` ${status.toLowerCase()}`);
        return ui.choice(status, status === chosen, () => choose(status === chosen ? null : status), label);
      }),
    ),
  );
}

function matchingRows(teams, { search = "", status }) {
  const words = search
    .toLowerCase()
    .replace(/\s+\/\s*/g, "/")
    .split(/\s+/)
    .filter(Boolean);
  const isFound = (text) => words.every((word) => text.includes(word));
  const matches = (team, member) =>
    (!status || member.status === status) && (!words.length || isFound(textOf(team, member).toLowerCase()));
  return teams.flatMap((team) =>
    team.members.filter((member) => matches(team, member)).map((member) => [team, member]),
  );
}

/** Teams keep their order whatever happens in them, so that nothing moves under the pointer. */
function teamPanels(teams, view, redraw) {
  const isFiltered = Boolean(view.search || view.status);
  const groups = teams
    .filter((team) => !team.alone)
    .map((team) => ({ team, rows: matchingRows([team], view) }))
    .filter(({ rows }) => rows.length || !isFiltered);
  const lone = matchingRows(
    teams.filter((team) => team.alone),
    view,
  );
  if (lone.length) groups.push({ rows: lone });
  if (!groups.length) return ui.nothing(isFiltered ? "No current agent matches." : "No session is running.");

  const panels = [];
  let [room, left] = [view.rowsShown, 0];
  for (const { team, rows } of groups) {
    const shown = rows.slice(0, team ? ROWS_PER_TEAM : Math.max(room, 0));
    if (room > 0) panels.push(team ? teamPanel(team, shown, rows.length) : lonePanel(shown));
    left += room <= 0 ? rows.length || 1 : team ? 0 : rows.length - shown.length;
    room -= shown.length || 1;
  }
  return [panels, ui.showMore(left, () => redraw((view.rowsShown += ROWS_AT_ONCE)))];
}

const teamPanel = (team, rows, total) =>
  h(
    "section.panel",
    { key: team.order, "aria-label": team.team },
    h(
      "header",
      h("h3", h("a", { href: ui.linkTo(team.team) }, team.team)),
      ui.teamTags(team),
      h("a.aside", { href: ui.linkTo(team.team) }, `${ui.teamFacts(team)} ›`),
    ),
    rows.length ? memberTable(rows) : ui.nothing("No member has joined yet."),
    total > rows.length &&
      h(
        "a.more",
        { href: ui.linkTo(team.team) },
        `${ui.number(total - rows.length)} more on the team’s page`,
      ),
  );

const lonePanel = (rows) =>
  h(
    "section.panel",
    { key: "lone", "aria-label": "Working alone" },
    h("header", h("h3", "Working alone")),
    memberTable(rows, { withTeam: true }),
  );

function finishedPanel(rows, view, redraw) {
  view.finishedShown ??= ROWS_PER_TEAM;
  return (
    rows.length > 0 &&
    h(
      "details.panel.finished",
      { open: view.isUnfolded || null, ontoggle: (event) => (view.isUnfolded = event.target.open) },
      h("summary", ui.count(rows.length, "finished session")),
      memberTable(rows.slice(0, view.finishedShown), { withTeam: true }),
      ui.showMore(rows.length - view.finishedShown, () => redraw((view.finishedShown += ROWS_AT_ONCE))),
    )
  );
}

function firstSteps() {
  const step = (title, command, text) =>
    h("li", h("h2", title), command && h("pre", command), h("p.dim", text));
  return h(
    "div.welcome",
    h("h1", "No agents yet"),
    h("p.dim", "The daemon is running, and no host has reported to it."),
    h(
      "ol.panel.steps",
      step(
        "Connect your hosts",
        "agentwatchd setup",
        "It finds those that are installed, and says what it will change before it does.",
      ),
      step("Start a session, as you always do", null, "It appears here by itself."),
      step(
        "If it does not appear",
        "agentwatchd doctor",
        "This checks each link between the host and the daemon.",
      ),
    ),
    h(
      "p.dim",
      "To look around first, ",
      h("code", "agentwatchd demo"),
      " runs a scripted team that needs no host and no key.",
    ),
  );
}
