// Written by agentwatchd. It tells the plugin, which runs in another thread of the terminal app, which session is on
// the screen, so that one which was left is not woken to work unseen.
function shown({ route, state }) {
  const { name, params } = route.current
  if (name === "home") return ""
  if (name !== "session") return null // A page such as the diff viewer, which leads back to some session.
  let session = params.sessionID
  for (let parent; (parent = state.session.get(session)?.parentID); ) session = parent
  return session
}

export default {
  id: "agentwatchd",
  async tui(api) {
    const channel = new BroadcastChannel("agentwatchd.screen")
    channel.onmessage = ({ data }) => data === "ask" && channel.postMessage({ shown: shown(api) })
    api.lifecycle.onDispose(() => channel.close())
  },
}
