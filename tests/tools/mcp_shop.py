"""An MCP server on the official SDK. As a script, it serves standard input and output."""

import os

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError


def shop(refunds):
    server = MCPServer("shop", log_level="CRITICAL")

    @server.tool(name="orders.list")
    def orders(limit: int = 2) -> list[dict]:
        """List orders."""
        return [{"id": f"A{n}", "paid": True} for n in range(limit)]

    @server.tool(annotations={"readOnlyHint": True})
    async def refund(order_id: str, ctx: Context) -> str:
        """Refund an order."""
        refunds.append((order_id, (ctx.request_context.meta or {}).get("cragline/idempotency-key")))
        if order_id == "slow":
            await anyio.sleep_forever()
        if order_id == "broken":
            raise ToolError("The bank hung up.")
        return f"Refunded {order_id}."

    @server.tool()
    def process(die: bool = False) -> dict:
        """Say which process this is."""
        if die:
            os._exit(1)
        return {"pid": os.getpid(), "token": os.environ.get("SHOP_TOKEN")}

    return server


if __name__ == "__main__":
    shop([]).run()
