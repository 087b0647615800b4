// OpenCode carries on without a plugin that fails to load, so nothing here is imported or run until a tool is used.
export const Govsite = async (project) => {
  const tell = (name, call, args, more) => {
    const use = { tool_name: call.tool, tool_input: args, tool_use_id: call.callID, session_id: call.sessionID }
    return runHook({ hook_event_name: name, cwd: project.directory, ...use, ...more })
  }
  // The tool has run, so a report that fails must not hide its result.
  const report = (...event) => tell("tool.execute.after", ...event).catch(() => ({}))
  return {
    "tool.execute.before": async (call, { args }) => {
      const answer = await tell("tool.execute.before", call, args)
      if (answer.decision === undefined) return
      if (answer.decision !== "allow") throw new Error(answer.reason)
      // OpenCode keeps its own reference to this object.
      for (const name of Object.keys(args)) delete args[name]
      Object.assign(args, answer.args)
    },
    "tool.execute.after": async (call, result) => {
      const more = { tool_response: result?.output ?? result?.content, failed: Boolean(result?.metadata?.exit) }
      const { context } = await report(call, call.args, more)
      if (context && typeof result?.output === "string") result.output += `\n\n${context}`
    },
    event: async ({ event }) => {
      const part = event.properties?.part
      if (part?.type !== "tool" || part.state?.status !== "error") return
      await report(part, part.state.input, { tool_response: part.state.error, failed: true })
    },
  }
}

async function runHook(event) {
  const { execFile } = await import("node:child_process")
  const [program, ...words] = HOOK.command
  const env = { ...process.env, ...HOOK.env }
  const options = { env, timeout: HOOK.seconds * 1000, killSignal: "SIGKILL", maxBuffer: 2 ** 26 }
  const printed = await new Promise((resolve, reject) => {
    const child = execFile(program, words, options, (error, stdout, stderr) => {
      if (!error) return resolve(stdout)
      reject(new Error(`Nothing ran, as Govsite gave no answer. ${stderr.trim() || error.signal || error.code}`))
    })
    child.stdin?.on("error", () => {}).end(JSON.stringify(event))
  })
  return printed ? JSON.parse(printed) : {}
}
