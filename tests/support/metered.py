"""One model call outside a campaign, with a record of what it reserved and was charged."""

from breakline.adaptive.models.client import ModelClient
from breakline.adaptive.models.model import Model

HELLO = [{"role": "user", "content": "Hello."}]


class Tab:
    """A meter with no limits."""

    def __init__(self):
        self.reserved = []
        self.receipts = []

    async def reserve(self, role, model, worst):
        self.reserved.append(worst)
        return len(self.reserved)

    async def settle(self, ticket, receipt):
        self.receipts.append(receipt)


async def ask(url, messages=HELLO, *, tab=None, name="openai/fake", **options):
    async with ModelClient(tab or Tab()) as models:
        return await models.acting_as("target").complete(Model(name, url, **options), messages)
