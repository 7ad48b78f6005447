// Pairs a member's records into things to draw. Whether a turn is still open is the daemon's word, not ours.

import { wordsOf } from "./records.js";
import { timeOf } from "./time.js";

const OUTCOME_TONES = {
  completed: "good",
  interrupted: "quiet",
  rate_limited: "warn",
  failed: "bad",
  fatal: "bad",
};
const MARKED = new Set(["nudge", "notice", "trip", "escalate", "accept", "refuse"]);

export function spansOf(records, sessions, now) {
  const known = new Map(sessions.map((session) => [session.id, session]));
  const subagents = new Set(
    [...sessions, ...records].filter((each) => each.parent).map((each) => each.session ?? each.id),
  );
  const rootId = sessions.find((session) => session.root)?.id ?? "main";
  const lanes = { turns: [], subagents: [], tools: [], waits: [], marks: [] };
  const tracks = new Map();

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

    if (!record.title) end("provider");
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
        begin(`input/${record.request}`, "waits", `Waiting on a ${record.kind}`, "warn");
        break;
      case "input_resolved":
        if (track.open.has(`input/${record.request}`) && record.request) end(`input/${record.request}`);
        else endAll("input/");
        break;
      case "provider_waiting":
        begin("provider", "waits", "Waiting for its provider", "warn");
        break;
      case "turn_settled":
        beginTurn();
        Object.assign(track.open.get("turn"), {
          tone: OUTCOME_TONES[record.outcome],
          label: `Turn, ${record.outcome.replace("_", "-")}`,
        });
        endAll();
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
    if (MARKED.has(record.type))
      lanes.marks.push({ at, record, label: wordsOf(record).filter(Boolean).join(". ") });
    if (!record.title) track.last = at;
  }
  for (const [id, track] of tracks) {
    const session = known.get(id);
    for (const [name, span] of track.open) {
      const goesOn = session?.turn_open || (session?.live && name.startsWith("input/"));
      span.to = goesOn ? now : track.last;
    }
  }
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
