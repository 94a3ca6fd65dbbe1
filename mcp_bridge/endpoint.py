async def serve_mcp(exchange):
    raise NotImplementedError
