"""OpenCode. It has plugins in place of hooks, so ours turns its events into calls of `trunkline hook opencode`.

All the sessions of one OpenCode process share its MCP server, and so are one agent.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from trunkline.harness.base import Harness, folder_in
from trunkline.harness.switches import SERVER, Switch, equals

if TYPE_CHECKING:
    from trunkline.setup.layout import Layout

PLUGIN = """\
import { execFile } from "node:child_process"

export const Trunkline = async ({ client, directory }) => {
  const headless = process.argv.includes("run") // it exits when the turn ends, so nothing can follow that
  const subagents = new Set()
  let current // the session that was last prompted
  let settings // its agent and model, which a notice must not change
  let briefing

  const call = (event, ...flags) =>
    new Promise((resolve) => {
      const done = (error, stdout, stderr) => resolve({ code: error?.code, stdout, stderr })
      const child = execFile(COMMAND[0], [...COMMAND.slice(1), ...flags], { cwd: directory }, done)
      child.stdin.on("error", () => {}).end(JSON.stringify({ session_id: current, ...event }))
    })
  const hook = async (name, fields) => {
    const answer = JSON.parse((await call({ hook_event_name: name, ...fields })).stdout || "{}")
    if (answer.systemMessage) client.tui.showToast({ body: { message: answer.systemMessage, variant: "warning" } })
    return answer.reason ?? answer.hookSpecificOutput?.additionalContext
  }
  const prompt = (text) =>
    client.session.promptAsync({ path: { id: current }, body: { ...settings, parts: [{ type: "text", text }] } })

  let interrupted = false
  const endTurn = async () => {
    const notice = !interrupted && (await hook("Stop"))
    if (notice) return prompt(notice)
    const { code, stderr } = await call({ hook_event_name: "Stop" }, "--wait")
    if (code === 2) await prompt(stderr.trim())
  }

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (subagents.has(sessionID)) return
      if (sessionID !== current) {
        const source = current ? "clear" : "startup"
        current = sessionID
        briefing = await hook("SessionStart", { source })
      }
      settings = { agent: message.agent, model: message.model }
      const text = [briefing, await hook("UserPromptSubmit")].filter(Boolean).join("\\n")
      briefing = interrupted = undefined
      const id = `${parts.at(-1)?.id ?? "prt_"}-trunkline-${parts.length}`
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    },
    "tool.execute.after": async ({ sessionID }, result) => {
      if (sessionID !== current) return
      const text = [briefing, await hook("PostToolUse")].filter(Boolean).join("\\n")
      briefing = undefined
      if (text && result.content) result.content.push({ type: "text", text }) // the result of an MCP tool
      else if (text) result.output += `\\n\\n${text}`
    },
    "shell.env": async (_, { env }) => {
      if (current) env.TRUNKLINE_OPENCODE_SESSION = current
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) subagents.add(properties.info.id)
      if (!current || properties?.sessionID !== current) return
      if (type === "session.error") interrupted = true
      if (type === "session.compacted") briefing = await hook("SessionStart", { source: "compact" })
      if (type === "session.idle" && !headless) await endTurn()
    },
    dispose: async () => {
      if (current) await hook("SessionEnd")
    },
  }
}
"""


class OpenCode(Harness):
    name, title, programs = "opencode", "OpenCode", ("opencode",)
    shell_mark, id_variables = "OPENCODE", ("TRUNKLINE_OPENCODE_SESSION",)
    can_be_woken = True

    def is_headless(self, command_line: list[str]) -> bool:
        return "run" in command_line[1:]

    def home(self) -> Path:
        return folder_in("XDG_CONFIG_HOME", Path.home() / ".config") / "opencode"

    def lay_out(self, layout: Layout) -> None:
        settings = layout.file(".opencode/opencode.json", "opencode.json")
        layout.add_server(settings, "mcp", {"type": "local"}, command_is_list=True)
        command = json.dumps(layout.hook_command)
        plugin = layout.file(".opencode/plugins/trunkline.js", "plugins/trunkline.js")
        layout.add_script(plugin, f"const COMMAND = {command}\n\n{PLUGIN}")
        # Not AGENTS.md: once that exists, OpenCode no longer reads the person's CLAUDE.md.
        guide = layout.file(".opencode/trunkline.md", "trunkline.md")
        layout.add_guide(guide)
        layout.add_listed(settings, "mention of the guide", guide, "instructions")
        layout.reads_comments = True
        layout.steps.append("give OpenCode one prompt: it has no session before that, and cannot be woken")

    def switches(self, layout: Layout, project: Path) -> Iterator[Switch]:
        folders = (project / ".opencode", project, self.home())
        files = [folder / "opencode.json" for folder in folders]
        yield Switch(files, ["mcp", "trunkline", "enabled"], equals(False), SERVER)


HARNESS = OpenCode()
