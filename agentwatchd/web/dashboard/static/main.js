// Signs in, follows the page that the address names, and draws it.

import { follow, hasPass, signIn, signOut } from "./api.js";
import { h, patch } from "./dom.js";
import { memberPage } from "./member.js";
import { overview } from "./overview.js";
import { linkTo } from "./components.js";
import { MOST_RECORDS } from "./records.js";
import { teamPage } from "./team.js";
import { clock, followClock, now } from "./time.js";

const TYPING_PAUSE = 150;
const THEME = "agentwatchd.theme";
const LINK = { connecting: ["Connecting", "quiet"], live: ["Live", "good"], lost: ["Not connected", "bad"] };
const main = document.getElementById("page");

let page; // What the address names, what the daemon has sent of it, and how the reader has arranged it.
let link = "connecting";
let stream, lostAt, drawPlanned, askTimer, signInFailure;

async function navigate() {
  const address = new URLSearchParams(location.hash.slice(1));
  if (address.has("code")) {
    const code = address.get("code");
    address.delete("code");
    history.replaceState(null, "", location.pathname + (address.size ? `#${address}` : ""));
    signInFailure = await signIn(code).catch((error) => error);
  }
  const [team, member] = [address.get("team"), address.get("member")];
  const query = team ? (member ? { team, member } : { team }) : {};
  const isFirst = !page;
  page = { query, parts: null, records: [], view: {}, redraw, ask };
  patch(main, []);
  if (!isFirst) main.focus({ preventScroll: true });
  connect();
}

/** A hidden tab holds no stream: it costs the daemon nothing, and leaves the browser's few connections free. */
function connect() {
  stream?.abort();
  stream = new AbortController();
  if (!document.hidden && hasPass()) follow(page.query, stream.signal, { onUpdate, onLost, onRefused });
  redraw();
}

function ask(change) {
  Object.assign(page.query, change);
  clearTimeout(askTimer);
  askTimer = setTimeout(connect, TYPING_PAUSE);
}

function onUpdate(update, isFirst) {
  if (isFirst) Object.assign(page, { parts: new Map(), records: [] });
  for (const [name, part] of Object.entries(update.parts)) {
    if (part === null) page.parts.delete(name);
    else page.parts.set(name, part);
  }
  page.records = page.records.concat(update.records).slice(-MOST_RECORDS);
  followClock(update.now);
  link = "live";
  redraw();
}

function onLost() {
  if (link !== "lost") lostAt = now();
  link = "lost";
  redraw();
}

function onRefused(error) {
  if (error.status === 401) signOut();
  else page.parts = new Map([["missing", error.message]]);
  redraw();
}

function redraw() {
  drawPlanned ??= requestAnimationFrame(() => {
    drawPlanned = null;
    const { title, body } = content();
    const isLost = link === "lost" && hasPass();
    document.title = [isLost ? "Not connected" : title, "agentwatchd"].filter(Boolean).join(" · ");
    main.classList.toggle("stale", isLost);
    patch(document.getElementById("bar"), [bar(), isLost && lostBanner()]);
    patch(main, body);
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
  return (page.query.member ? memberPage : page.query.team ? teamPage : overview)(page);
}

const notice = (title, text, ...rest) => ({
  title,
  body: h("div.welcome", h("h1", title), h("p.dim", text), rest),
});

function bar() {
  const { team, member } = page.query;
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
      team && crumb(team, linkTo(team), !member),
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
    hasPass() && h("button.plain", { type: "button", onclick: () => connect(signOut()) }, "Sign out"),
  );
}

const lostBanner = () =>
  h(
    "p.lost",
    { role: "alert" },
    h("b", "The daemon is not answering. "),
    page.parts && `This is how things stood at ${clock(lostAt)}. `,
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
