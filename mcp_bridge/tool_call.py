"""One HTTP request to /mcp, as the tool that it calls sees it."""

from dataclasses import dataclass
from typing import Any

from mcp_bridge.arguments import as_typed
from mcp_bridge.results import as_text
from mcp_bridge.tools import SCHEMAS, TOOLS
from mcp_bridge.waits import cancellable
from trunkline_core.errors import ClientLeft, Refusal, as_refusal
from trunkline_core.http import Incoming
from trunkline_core.operations import Operation
from trunkline_core.runner import AUTHENTICATE, Invocation


@dataclass(slots=True)
class ToolCall:
    """Every operation checks the token itself, so only a request that ran none needs a check of its own."""

    request: Incoming
    # The tool's arguments, if they hold text that the SDK cannot parse.
    unparsable_arguments: dict[str, Any] | None = None
    _invocation: Invocation | None = None
    _failure: Refusal | ClientLeft | None = None

    @property
    def has_run(self) -> bool:
        return self._invocation is not None

    async def call_tool(self, name: str, arguments: dict[str, Any], request_id: object) -> tuple[str, bool]:
        """The result's text, and whether it is a refusal."""
        arguments = as_typed(self.unparsable_arguments or arguments, SCHEMAS.get(name, {}))
        self._invocation = invocation = self._invocation_of(name, arguments)
        try:
            with cancellable(invocation, request_id):
                reply = await invocation.run()
            return as_text(name, reply, arguments), False
        except ClientLeft as left:
            self._failure = left
            return "", True
        except Exception as error:
            refusal = as_refusal(error)
            self._failure = refusal if refusal.code == "UNAUTHORIZED" else None
            return as_text(name, refusal.as_reply()), True

    def _invocation_of(self, name: str, arguments: dict[str, Any]) -> Invocation:
        if (tool := TOOLS.get(name)) is None:
            unknown = Refusal("NOT_FOUND", f"no such tool: there are {', '.join(TOOLS)}")
            return self._invoke(AUTHENTICATE, unknown)
        operation, data = tool.choose(arguments)
        return self._invoke(operation, data, key=arguments.get("key"), fixed=tool.fixed)

    def _invoke(self, operation: Operation, data: dict[str, Any] | Refusal, **more: Any) -> Invocation:
        token = self.request.credentials("bearer")
        return Invocation(operation, data, token, "mcp", disconnected=self.request.disconnected, **more)

    async def require_caller(self) -> None:
        if self._failure:
            raise self._failure
        if not self.has_run:
            await self._invoke(AUTHENTICATE, {}).run()
