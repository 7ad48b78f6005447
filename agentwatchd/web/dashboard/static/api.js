// The way to the daemon. The pass lives in this origin's storage, which no other port or site can read.

const PASS = "agentwatchd.pass";
const PATIENCE = 20_000;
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

export async function post(path, body) {
  const reply = await call(path, {
    method: "POST",
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE),
  });
  return reply.json();
}

export const hasPass = () => localStorage.getItem(PASS) !== null;
export const signOut = () => localStorage.removeItem(PASS);

export async function signIn(code) {
  localStorage.setItem(PASS, (await post("sign-in", { code })).token);
}

/** Follows one page until `signal` aborts or the daemon refuses. `EventSource` cannot send a header. */
export async function follow(query, signal, { onUpdate, onLost, onRefused }) {
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      let isFirst = true;
      for await (const update of updates(await call(`page?${new URLSearchParams(query)}`, { signal }))) {
        if (signal.aborted) return;
        onUpdate(update, isFirst);
        [isFirst, failures] = [false, 0];
      }
    } catch (error) {
      if (error instanceof Refused && error.status < 500) return onRefused(error);
    }
    if (signal.aborted) return;
    onLost();
    await new Promise((wake) => setTimeout(wake, RETRY_DELAYS[failures] ?? RETRY_DELAYS.at(-1)));
  }
}

async function* updates(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const lines = chunk.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}
