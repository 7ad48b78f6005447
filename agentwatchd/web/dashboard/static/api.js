// The way to the daemon. The pass lives in this origin's storage, which no other port or site can read.

import { daemonTime } from "./time.js";

const PASS = "agentwatchd.pass";
const GOOD_FOR = 8; // Seconds after which the daemon refuses a press. It may then take 5 more to answer.
const PATIENCE = 15_000;
const LONGEST_SILENCE = 12_000; // The daemon sends a heartbeat every 5 s.
const RETRY_DELAYS = [250, 500, 1000, 2000, 3000];

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function call(path, options = {}) {
  const headers = {
    Authorization: `Bearer ${localStorage.getItem(PASS)}`,
    "Content-Type": "application/json",
  };
  const reply = await fetch(`dashboard/api/${path}`, { ...options, headers });
  if (!reply.ok) throw new Refused(reply.status, (await reply.json()).error);
  return reply;
}

async function exchange(path, query, options) {
  const signal = AbortSignal.timeout(PATIENCE);
  return (await call(`${path}?${new URLSearchParams(query)}`, { ...options, signal })).json();
}

export const get = (path, query) => exchange(path, query);
export const post = (path, body) =>
  exchange(path, { expires: daemonTime() + GOOD_FOR }, { method: "POST", body: JSON.stringify(body) });

export const reasonOf = (error) => (error instanceof Refused ? error.message : "The daemon did not answer.");
export const hasPass = () => localStorage.getItem(PASS) !== null;
export const forgetPass = () => localStorage.removeItem(PASS);

/** The browser forgets its pass at once, whether or not the daemon can be told. */
export function signOut() {
  const ended = post("sign-out");
  forgetPass();
  return ended;
}

export async function signIn(code) {
  localStorage.setItem(PASS, (await post("sign-in", { code })).token);
}

/** Follows one page until `signal` aborts or the daemon refuses. `EventSource` cannot send a header. */
export async function follow(query, signal, { onUpdate, onLost, onRefused }) {
  for (let failures = 0; !signal.aborted; failures++) {
    const silence = new AbortController();
    const awaitWord = () => setTimeout(() => silence.abort(), LONGEST_SILENCE);
    let [timer, isFirst] = [awaitWord(), true];
    const onBytes = () => {
      clearTimeout(timer);
      timer = awaitWord();
    };
    try {
      const reply = await call(`page?${new URLSearchParams(query)}`, {
        signal: AbortSignal.any([signal, silence.signal]),
      });
      for await (const update of updates(reply, onBytes)) {
        if (signal.aborted) return;
        onUpdate(update, isFirst);
        [isFirst, failures] = [false, 0];
      }
    } catch (error) {
      if (error instanceof Refused && error.status < 500) return onRefused(error);
    } finally {
      clearTimeout(timer);
    }
    if (signal.aborted) return;
    onLost();
    await new Promise((wake) => setTimeout(wake, RETRY_DELAYS[failures] ?? RETRY_DELAYS.at(-1)));
  }
}

async function* updates(reply, onBytes) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    onBytes();
    const lines = chunk.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}
