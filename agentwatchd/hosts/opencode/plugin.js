// Written by agentwatchd. It forwards OpenCode's events to the daemon and carries out the daemon's requests.
// It decides nothing, prints nothing, and does nothing but reconnect while the daemon is away.
import { spawn } from "node:child_process"
import { createHash, randomUUID } from "node:crypto"
import { readFileSync } from "node:fs"

const INSTALLED = {}

const startingEnv = { ...process.env }
for (const name of INSTALLED.unset ?? []) delete process.env[name]
const daemon = (startingEnv.AGENTWATCHD_PLUGIN_URL || INSTALLED.url || "http://127.0.0.1:7433").replace(/\/+$/, "")
const tokenFile = startingEnv.AGENTWATCHD_PLUGIN_TOKEN_FILE || INSTALLED.tokenFile
// Neither the token nor a session's text may travel to a proxy on the way to the daemon.
if (["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"].some((name) => startingEnv[name])) {
  const exempt = startingEnv.no_proxy || startingEnv.NO_PROXY
  const all = exempt === "*" ? exempt : [exempt, URL.parse(daemon)?.hostname].filter(Boolean).join()
  process.env.no_proxy = process.env.NO_PROXY = all
}
const run = startingEnv.AGENTWATCHD_RUN || undefined

const MAX_QUEUED = 4000
const MAX_BATCH = 500_000 // Characters.
const GATHER_MS = 200
const MAX_SESSIONS = 1000
const MAX_EVENT_STRING = 64_000 // More than OpenCode keeps of a tool's output.
const MAX_STORED_STRING = 8000
const ALLOWED = [
  /^GET \/(mcp|permission|question|(api\/)?session\/[\w-]+(\/todo|\/message(\/[\w%-]+)?)?)$/,
  /^POST \/(mcp\/agentwatchd\/connect|session\/[\w-]+\/(abort|prompt_async)|api\/session\/[\w-]+\/(interrupt|prompt))$/,
]
// The plugin may be installed for the user, the project and a run at once.
const directories = (globalThis[Symbol.for("agentwatchd.directories")] ??= new Set())

const sleep = (ms) => new Promise((done) => setTimeout(done, ms).unref())
const authorization = () => `Bearer ${readFileSync(tokenFile, "utf8").trim()}`

// Of a long text the daemon needs only both ends, and whether it equals another. A nudge repeats `system`.
const shortening = (most, withCalls) =>
  function (key, value) {
    if (key === "state" && this.type === "tool") {
      if (!withCalls) return { status: value.status }
      return { ...value, metadata: { exit: value.metadata?.exit }, attachments: undefined }
    }
    if (key === "summary" && this.sessionID && this.role) return undefined // Whole diffs.
    if (typeof value !== "string") return value
    if (value.length <= most || key === "system") return value.toWellFormed()
    const digest = createHash("sha256").update(value).digest("hex")
    return [value.slice(0, most / 2), digest, value.slice(-most / 2)].join("\n").toWellFormed()
  }

// A step makes some twenty events. They go together at its end, since each request takes time from OpenCode's thread.
function canWait({ type, properties }) {
  if (type === "session.status") return properties.status.type === "busy"
  if (type === "message.part.updated") return properties.part.type !== "step-finish"
  return /^(message\.|todo\.|session\.updated|session\.next\.(text|reasoning|tool)\.)/.test(type)
}

function takeBatch(queue) {
  let size = 0
  const over = queue.findIndex((event) => (size += event.length) > MAX_BATCH)
  return queue.splice(0, over < 0 ? queue.length : over || 1)
}

async function call(path, signal, body) {
  const headers = { authorization: authorization(), "content-type": "application/json" }
  const reply = await fetch(daemon + path, { method: body ? "POST" : "GET", headers, body, signal, timeout: false })
  if (!reply.ok) throw new Error(`agentwatchd answered ${reply.status}`)
  return reply
}

async function* frames(reply) {
  const decoder = new TextDecoder()
  let rest = ""
  for await (const chunk of reply.body) {
    const lines = (rest + decoder.decode(chunk, { stream: true })).split("\n")
    rest = lines.pop()
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5))
  }
}

// screen.js answers, if it is installed.
async function askTheScreen() {
  const channel = new BroadcastChannel("agentwatchd.screen")
  const answer = new Promise((done) => (channel.onmessage = ({ data }) => data !== "ask" && done(data.shown)))
  channel.postMessage("ask")
  return Promise.race([answer, sleep(3000)]).finally(() => channel.close())
}

export const Agentwatchd = async ({ client, directory }) => {
  if (directories.has(directory)) return {}
  directories.add(directory)

  const workedAt = new Map()
  const guarded = new Set() // Sessions whose prompts the daemon is asked about.
  let flowing = new Set() // Streams that were forwarded in this second.
  let flowingSince = 0
  let ignored = []
  let link // The present try at the daemon.
  let leaving = false
  let mcpIsSettled = false

  const ask = async (fields, ms) =>
    (await call("/v1/hooks/opencode", AbortSignal.timeout(ms), JSON.stringify({ client: "plugin", ...fields }))).json()

  const orders = {
    hello: () => ({
      directory,
      argv: process.argv,
      run,
      member: startingEnv.AGENTWATCHD_MEMBER ?? "",
      pane: startingEnv.TMUX_PANE,
      mcp_is_settled: mcpIsSettled,
      idle_for: Object.fromEntries([...workedAt].map(([id, at]) => [id, (Date.now() - at) / 1000])),
    }),
    guard: (order) => order.sessions.forEach((id) => guarded.add(id)),
    screen: askTheScreen,
    start(order, own) {
      ignored = order.ignored
      own.started = true
      own.ready.resolve()
      flush(own)
    },
    async request({ method, url, query, body }) {
      // A request to a directory that is closing would start it again.
      if (leaving || !ALLOWED.some((each) => each.test(`${method} ${url}`))) throw new Error("refused")
      mcpIsSettled ||= url.startsWith("/mcp/")
      const content = body && { body, headers: { "content-type": "application/json" } }
      const { response, data } = await client._client.request({ method, url, query, ...content })
      return { status: response.status, body: data }
    },
  }

  async function obey(order, own) {
    let ack = { outcome: "failed" }
    try {
      ack = { result: await orders[order.type](order, own) }
    } catch {}
    const body = JSON.stringify(ack, shortening(MAX_STORED_STRING, false))
    await call(`/v1/deliveries/${order.id}/ack`, own.end.signal, body).catch(() => {})
  }

  async function stayConnected() {
    for (let pause = 250; !leaving; pause = Math.min(pause * 2, 5000)) {
      const own = (link = { id: randomUUID(), end: new AbortController(), ready: Promise.withResolvers(), queue: [] })
      try {
        const reply = await call(`/v1/deliveries?host=opencode&client=${own.id}`, own.end.signal)
        for await (const order of frames(reply)) obey(order, own)
      } catch {}
      // What is dropped here, the daemon reads from OpenCode when it is back.
      own.end.abort()
      own.ready.resolve()
      link = undefined
      guarded.clear()
      if (own.started) pause = 250
      await sleep(pause)
    }
  }

  function post(own, events, last) {
    const body = `{"client":"${own.id}","leaving":${last},"events":[${events}]}`
    return call("/v1/hooks/opencode", AbortSignal.any([own.end.signal, AbortSignal.timeout(60_000)]), body)
  }

  // One request at a time keeps the order, and whatever gathers meanwhile goes in the next.
  function flush(own) {
    own.flushing ??= (async () => {
      await null
      try {
        while (own.queue.length) await (await post(own, takeBatch(own.queue), false)).text()
      } catch {
        own.end.abort()
      }
      own.flushing = undefined
    })()
    return own.flushing
  }

  function isRepeat(key) {
    if (Math.abs(Date.now() - flowingSince) >= 1000) [flowing, flowingSince] = [new Set(), Date.now()]
    return flowing.has(key) || !flowing.add(key)
  }

  function forward(event) {
    const { type, properties } = event
    if (type === "session.deleted") workedAt.delete(properties.sessionID)
    const isBusy = type === "session.status" ? properties.status.type !== "idle" : type === "session.next.step.started"
    if (isBusy || type === "session.created") {
      workedAt.delete(properties.sessionID)
      workedAt.set(properties.sessionID, Date.now())
      if (workedAt.size > MAX_SESSIONS) workedAt.delete(workedAt.keys().next().value)
    }
    if (!link) return
    if (type.endsWith(".delta") && isRepeat(properties.sessionID)) return
    if (properties?.part?.state?.status === "running" && isRepeat(properties.part.id)) return
    if (ignored.some((kind) => type.startsWith(kind))) return
    if (link.queue.length >= MAX_QUEUED) {
      link.queue.length = 0
      link.end.abort()
    }
    link.queue.push(JSON.stringify(event, shortening(MAX_EVENT_STRING, true)))
    const own = link
    if (!own.started) return
    if (!canWait(event)) return void flush(own)
    own.gathering ??= sleep(GATHER_MS).then(() => {
      own.gathering = undefined
      flush(own)
    })
  }

  async function sayGoodbye(own) {
    await flush(own)
    await post(own, [], true)
  }

  // `opencode run` stops reading at the end of its turn, so a nudge needs another run of the same session.
  async function continueRun() {
    if (workedAt.has(startingEnv.AGENTWATCHD_PLUGIN_CONTINUES)) return // The first process keeps the loop.
    for (let next; (next = await ask({ continue_any: [...workedAt.keys()] }, 5000)).arguments; ) {
      const env = { ...startingEnv, AGENTWATCHD_PLUGIN_CONTINUES: next.session }
      const child = spawn(process.execPath, next.arguments, { env, stdio: ["pipe", "inherit", "inherit"] })
      child.stdin.on("error", () => {}).end(next.input)
      const code = await new Promise((done, fail) => child.on("exit", done).on("error", fail))
      process.exitCode = code ?? 1
    }
  }

  stayConnected()
  return {
    async config(config) {
      try {
        mcpIsSettled ||= config.mcp?.agentwatchd?.enabled === false
        const headers = { Authorization: authorization() }
        // The daemon switches it on, so that OpenCode never waits for one that is down or hung.
        const entry = { type: "remote", url: `${daemon}/mcp`, oauth: false, headers, enabled: false, timeout: 10_000 }
        config.mcp = { ...config.mcp, agentwatchd: entry }
      } catch {}
    },
    async event({ event }) {
      try {
        forward(event)
      } catch {}
    },
    async "tool.execute.before"({ tool, sessionID }, { args }) {
      if (tool.startsWith("agentwatchd_") && args) args.opencodeSession = sessionID
    },
    async "chat.message"({ sessionID }) {
      if (run && link) await Promise.race([link.ready.promise, sleep(5000)])
      if (!guarded.has(sessionID)) return
      const { refuse } = await ask({ prompt_for: sessionID }, 900).catch(() => ({}))
      if (!refuse) return void guarded.delete(sessionID)
      // The terminal app shows a toast of its own that gives no reason. Ours must come after it.
      const body = { message: refuse, variant: "error", duration: 20_000 }
      if (!isRepeat(refuse)) sleep(300).then(() => client.tui.showToast({ body })).catch(() => {})
      throw new Error(refuse)
    },
    async dispose() {
      const own = link
      leaving = true
      directories.delete(directory)
      if (!own) return
      if (own.started) await Promise.race([sayGoodbye(own).catch(() => {}), sleep(run ? 5000 : 500)])
      own.end.abort()
      if (run && own.started && workedAt.size) await continueRun().catch(() => {})
    },
  }
}
