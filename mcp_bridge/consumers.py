from mcp_bridge.endpoint import answer
from trunkline_core.consumers import ApiConsumer
from trunkline_core.http import Incoming, Outgoing


class McpConsumer(ApiConsumer):
    async def answer(self, request: Incoming) -> Outgoing:
        return await answer(request)
