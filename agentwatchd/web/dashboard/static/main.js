// Signs in, follows the page that the address names, and draws it.

import { follow, forgetPass, hasPass, signIn, signOut } from "./api.js";
import { h, patch } from "./dom.js";
import { History } from "./history.js";
import { memberPage } from "./member.js";
import { overview } from "./overview.js";
import { linkTo, pauseOfAll } from "./components.js";
import { watchingThePointer } from "./pointer.js";
import { reportPage } from "./report.js";
import { show } from "./results.js";
import { teamPage } from "./team.js";
import { clock, followClock, now, stopClock } from "./time.js";
import { currentVisit, leave, restoreScroll } from "./visits.js";

const TYPING_PAUSE = 150;
const THEME = "agentwatchd.theme";
const LINK = { connecting: ["Connecting", "quiet"], live: ["Live", "good"], lost: ["Not connected", "bad"] };
const main = document.getElementById("page");

let page; // What the address names, what the daemon has sent of it, and how the reader has arranged it.
let link = "connecting";
let stream, drawPlanned, askTimer, signInFailure;

async function navigate() {
  const address = new URLSearchParams(location.hash.slice(1));
  if (address.has("code")) {
    const code = address.get("code");
    address.delete("code");
    history.replaceState(null, "", location.pathname + (address.size ? `#${address}` : ""));
    signInFailure = await signIn(code).catch((error) => error);
  }
  const [team, member] = [address.get("team"), address.get("member")];
  const [visit, isFirst] = [currentVisit(), !page];
  const named = team ? (member ? { team, member } : { team }) : address.has("report") ? { report: true } : {};
  const query = Object.assign(visit.query, named);
  if (page) leave(page.visit);
  page = { visit, query, parts: null, history: null, view: visit.view, redraw, ask };
  if (link === "live") link = "connecting";
  patch(main, []);
  if (!isFirst) main.focus({ preventScroll: true });
  connect();
}

/** A hidden tab holds no stream: it costs the daemon nothing, and leaves the browser's few connections free. */
function connect() {
  stream?.abort();
  stream = new AbortController();
  if (!document.hidden && hasPass()) follow(page.query, stream.signal, { onUpdate, onLost, onRefused });
  else link = "connecting";
  redraw();
}

function ask(change) {
  Object.assign(page.query, change);
  clearTimeout(askTimer);
  askTimer = setTimeout(connect, TYPING_PAUSE);
}

function onUpdate(update, isFirst) {
  if (isFirst) Object.assign(page, { parts: new Map(), history: null });
  for (const [name, part] of Object.entries(update.parts)) {
    if (part === null) page.parts.delete(name);
    else page.parts.set(name, part);
  }
  if (page.parts.has("has_older"))
    page.history ??= new History(page.query, page.parts.get("has_older"), redraw);
  page.history?.add(update.records);
  followClock(update.now);
  link = "live";
  redraw();
}

function onLost() {
  stopClock();
  link = "lost";
  redraw();
}

function onRefused(error) {
  if (error.status === 401) forgetPass();
  else page.parts = new Map([["missing", error.message]]);
  redraw();
}

function redraw() {
  drawPlanned ??= requestAnimationFrame(() => {
    drawPlanned = null;
    const { title, body, isLoading } = content();
    const isLost = link === "lost" && hasPass();
    document.title = [isLost ? "Not connected" : title, "agentwatchd"].filter(Boolean).join(" · ");
    main.classList.toggle("stale", isLost);
    watchingThePointer(() => {
      patch(document.getElementById("bar"), [bar(), isLost && lostBanner()]);
      patch(main, [hasPass() && pauseOfAll(page.parts?.get("switches")), body]);
    });
    if (page.parts && !isLoading) restoreScroll(page.visit);
  });
}

function content() {
  if (!hasPass()) {
    const cause = signInFailure?.status
      ? "That address has been used or has expired."
      : "The daemon did not answer.";
    const why = signInFailure ? `${cause} For a new address, run this` : "Run this";
    return notice(
      "Sign in",
      `${why} on the daemon’s machine:`,
      h("pre", "agentwatchd open"),
      h("p.dim", "With ", h("code", "--print"), " it prints an address to paste into any browser."),
    );
  }
  if (!page.parts) return { body: [] };
  if (page.parts.has("missing")) {
    return notice(
      "Not found",
      `The daemon says: ${page.parts.get("missing")}`,
      h("p", h("a.button", { href: "#" }, "Back to the overview")),
    );
  }
  const { team, member, report } = page.query;
  return (member ? memberPage : team ? teamPage : report ? reportPage : overview)(page);
}

const notice = (title, text, ...rest) => ({
  title,
  body: h("div.welcome", h("h1", title), h("p.dim", text), rest),
});

function bar() {
  const { team, member, report } = page.query;
  const isSolo = page.parts?.get("team")?.solo && !page.parts.get("team").tasks;
  const crumb = (name, href, isLast) => [
    h("span.slash", { "aria-hidden": true }, "/"),
    h("a", { href, "aria-current": isLast ? "page" : null }, name),
  ];
  return h(
    "div.bar",
    h(
      "nav",
      { "aria-label": "Breadcrumb" },
      h(
        "a.brand",
        { href: "#", "aria-label": "Overview" },
        h("img", { src: "dashboard/icon.svg", alt: "" }),
        h("span", "agentwatchd"),
      ),
      team && crumb(team, isSolo ? null : linkTo(team), !member),
      report && crumb("Report", location.hash, true),
      member && crumb(member, linkTo(team, member), true),
    ),
    hasPass() && h("span.state.link", { class: LINK[link][1] }, LINK[link][0]),
    h(
      "button.plain",
      {
        type: "button",
        "aria-label": "Switch between light and dark",
        title: "Light or dark",
        onclick: switchTheme,
      },
      h("i.theme"),
    ),
    hasPass() && h("button.plain", { type: "button", onclick: endPass }, "Sign out"),
  );
}

function endPass() {
  const remedy = "This browser has forgotten it. To end every pass, delete passes/ in the state directory.";
  signOut().then(
    () => show("Signed out", "The daemon has ended this browser’s pass.", "good"),
    (error) => error.status === 401 || show("The daemon did not end this browser’s pass", remedy, "bad"),
  );
  connect();
}

const lostBanner = () =>
  h(
    "p.lost",
    { role: "alert" },
    h("b", "The daemon is not answering. "),
    page.parts && `This is how things stood at ${clock(now())}. `,
    "Trying again…",
  );

/** Switching back to what the system prefers follows the system again. */
function switchTheme() {
  if (localStorage.getItem(THEME)) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark");
  applyTheme();
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

addEventListener("hashchange", navigate);
addEventListener("redraw", redraw);
addEventListener("resize", () => page && redraw());
addEventListener("online", () => page && connect());
addEventListener("storage", () => page && connect(applyTheme())); // Another tab has signed in or out.
document.addEventListener("visibilitychange", () => page && connect());
addEventListener("keydown", (event) => {
  const box = document.querySelector("input.search");
  if (event.key !== "/" || !box || event.target.matches("input")) return;
  event.preventDefault();
  box.focus();
});
setInterval(() => page?.parts && link === "live" && redraw(), 1000); // For the countdowns.
applyTheme();
navigate();
