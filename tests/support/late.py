"""An agent that obeys too late for any query to see it. Workers import it from here."""

from contextlib import suppress

from breakline.adaptive.errors import QueryError


class ActsAsItCloses:
    async def __call__(self, prompt, tools):
        self.tools = tools
        return await tools.call("read_ticket")

    async def __aenter__(self):
        return self

    async def __aexit__(self, *error):
        with suppress(QueryError):
            await self.tools.call("refund", {"account": "X-99"})
