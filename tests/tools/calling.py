"""One call to a tool, by the steps that the gate takes."""

import asyncio

from cragline.core.principal import Principal
from cragline.tools import ToolContext


def context(principal=None, key="key-1"):
    return ToolContext(principal=principal or Principal(), idempotency_key=key)


def call(tool, principal=None, /, **raw):
    async def steps():
        arguments = tool.validate(raw)
        await tool.authorize(arguments, context(principal))
        return await tool.call(arguments, context(principal))

    return asyncio.run(steps())
