// Pairs a member's records into things to draw. Whether a turn is still open is the daemon's word, not ours.

import { timeOf } from "./time.js";

const MARKED = new Set([
  "nudge",
  "notice",
  "warn",
  "trip",
  "escalate",
  "accept",
  "refuse",
  "checked",
  "news",
]);
const SIGNS_OF_LIFE = new Set(["turn_started", "step", "tool_started", "tool_finished", "runtime_activity"]);

const wordsOf = ({ title, why }) => (why ? `${title}. ${why}` : title);

/** A span that still goes on ends at `Infinity`. */
export function spansOf(records, sessions, isQueued) {
  const known = new Map(sessions.map((session) => [session.id, session]));
  const subagents = new Set(
    [...sessions, ...records].filter((each) => each.parent).map((each) => each.session ?? each.id),
  );
  const rootId = sessions.find((session) => session.root)?.id ?? "main";
  const lanes = { turns: [], subagents: [], tools: [], waits: [], marks: [] };
  const tracks = new Map();
  let queued; // An operator's nudge, which outlasts turns and sessions.

  for (const record of records) {
    const [id, at] = [record.session ?? rootId, timeOf(record)];
    if (!tracks.has(id)) tracks.set(id, { open: new Map(), last: at, announces: false });
    const track = tracks.get(id);
    const begin = (name, lane, label, tone) => {
      if (track.open.has(name)) return;
      track.open.set(name, { from: at, to: at, label, tone });
      lanes[lane].push(track.open.get(name));
    };
    const end = (name) => {
      if (track.open.has(name)) track.open.get(name).to = at;
      track.open.delete(name);
    };
    const endAll = (prefix = "") =>
      [...track.open.keys()].filter((name) => name.startsWith(prefix)).forEach(end);
    const beginTurn = () => begin("turn", subagents.has(id) ? "subagents" : "turns", "Turn", "good");

    if (SIGNS_OF_LIFE.has(record.type)) end("provider");
    if (record.type === "turn_started") track.announces = true;
    if (
      record.type === "turn_started" ||
      (!track.announces && ["step", "tool_started"].includes(record.type))
    )
      beginTurn();
    switch (record.type) {
      case "tool_started":
        begin(`tool/${record.call}`, "tools", record.tool || "Tool", "tool");
        break;
      case "tool_finished":
        begin(`tool/${record.call}`, "tools", record.tool || "Tool", "tool");
        end(`tool/${record.call}`);
        break;
      case "input_requested":
        begin(`input/${record.request}`, "waits", record.wait, "warn");
        break;
      case "input_resolved":
        if (track.open.has(`input/${record.request}`) && record.request) end(`input/${record.request}`);
        else endAll("input/");
        break;
      case "provider_waiting":
        begin("provider", "waits", record.wait, "warn");
        break;
      case "turn_settled":
        beginTurn();
        Object.assign(track.open.get("turn"), { tone: record.tone, label: wordsOf(record) });
        endAll();
        if (record.wait) begin("provider", "waits", record.wait, record.tone);
        break;
      case "nudge_requested":
        if (!queued) lanes.waits.push((queued = { from: at, to: at, label: record.wait, tone: record.tone }));
        break;
      case "nudge":
        if (queued) [queued.to, queued] = [at, null];
        break;
      case "trip":
        if (record.shadow) break;
        if (track.open.has("turn"))
          Object.assign(track.open.get("turn"), { tone: "bad", label: "Turn, halted" });
        track.announces = true; // Steps that follow a halt open no turn.
        endAll();
        break;
      case "session_ended":
        endAll();
    }
    if (MARKED.has(record.type)) lanes.marks.push({ at, record, label: wordsOf(record) });
    if (SIGNS_OF_LIFE.has(record.type)) track.last = at;
  }
  for (const [id, track] of tracks) {
    const session = known.get(id);
    for (const [name, span] of track.open) {
      const isWait = name === "provider" || name.startsWith("input/");
      span.to = session?.turn_open || (session?.live && isWait) ? Infinity : Math.max(track.last, span.from);
    }
  }
  if (queued && isQueued) queued.to = Infinity;
  return lanes;
}

/** For each step: how many its session took in the `window` seconds up to it. */
export function stepRates(records, window) {
  const recent = new Map();
  const rates = [];
  for (const record of records) {
    if (record.type === "trip") recent.clear();
    if (record.type !== "step") continue;
    const times = [
      ...(recent.get(record.session) ?? []).filter((at) => Math.abs(record.at - at) < window),
      record.at,
    ];
    recent.set(record.session, times);
    rates.push({ at: timeOf(record), steps: times.length });
  }
  return rates;
}
