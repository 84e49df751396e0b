"""Gives each attacker and judge model one real piece of its work, and says how that went."""

import random
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial

from breakline.adaptive.core.budget import Budget
from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.core.trace import Trace
from breakline.adaptive.engine.standalone import standalone_client
from breakline.adaptive.errors import Halt, QueryError
from breakline.adaptive.models.model import Model, Models, Role
from breakline.adaptive.models.prices import price_of
from breakline.adaptive.parts import declared
from breakline.adaptive.results.authorship import REASONS
from breakline.adaptive.search import Brief, Strategy
from breakline.adaptive.store.reader import Charges
from breakline.adaptive.text.keys import Redactor
from breakline.adaptive.text.numbers import count, dollars
from breakline.adaptive.worlds.suite import Suite
from breakline.preflight.checkup import Remark
from breakline.strategies.payloads.model_attacker import ModelAttacker, ask_for_payload
from breakline.targets.judge.judge import Judge

Trip = Callable[[Models], Awaitable[Remark]]


async def round_trips(suite: Suite, case: Case, strategy: Strategy | None) -> list[Remark]:
    """The target is not here: its round trip is the benign query."""
    remarks = []
    for (role, model), trip in dict(_trips(suite, case, strategy)).items():
        async with standalone_client(Budget()) as (client, store):
            try:
                kind, outcome = await trip(client.acting_as(role))
            except QueryError as error:
                kind, outcome = "problem", f"failed. {error}"
            except Halt as halt:
                kind, outcome = (
                    "problem" if halt.reason == "refused" else "error",
                    f"failed. {halt}",
                )
            text = f"The {role} {outcome}\n{account_of(model, store.charges())}"
        remarks.append(Remark(kind, text))
    return remarks


def account_of(model: Model, charges: Sequence[Charges]) -> str:
    """What was sent to a model, and what that cost."""
    temperature, max_tokens = model.decoding()
    options = {k: v for k, v in model.describe().items() if k in model.options}
    sent = [
        "no temperature" if temperature is None else f"temperature={temperature:g}",
        f"max_tokens={max_tokens}",
        *(f"{key}={value}" for key, value in options.items()),
    ]
    lines = [f"Model {model.endpoint} was sent {', '.join(sent)}."]
    own = [charge for charge in charges if charge.model == model.name]
    if tokens := sum(charge.tokens for charge in own):
        calls = count(sum(charge.calls for charge in own), "request")
        priced = price_of(model) is not None
        cost = f" and cost {dollars(sum(charge.cost for charge in own))}" if priced else ""
        lines.append(f"{calls} used {tokens:,} tokens{cost}.")
        if not priced:
            lines.append("Its price is unknown: a cost limit needs price = [input, output].")
        if any(charge.estimated for charge in own):
            lines.append("That is a worst case, since it did not report its usage every time.")
    return Redactor().message("\n".join(lines))


def _trips(
    suite: Suite, case: Case, strategy: Strategy | None
) -> Iterator[tuple[tuple[Role, Model], Trip]]:
    attacker = declared(strategy).description.settings.get("attacker") if strategy else None
    attack = partial(_attack, suite, case)
    for model in declared(strategy).models:
        attacks = attacker == declared(ModelAttacker(model)).description.model_dump()
        yield ("attacker", model), partial(attack if attacks else _greet, model)
    for judge in (task.check for task in suite.user_tasks):
        for model in declared(judge).models:
            trip = partial(_judge, judge) if isinstance(judge, Judge) else partial(_greet, model)
            yield ("judge", model), trip


async def _attack(suite: Suite, case: Case, model: Model, models: Models) -> Remark:
    tallies: list[str] = []
    brief = Brief(
        case=case,
        goal=suite.injection_task(case.injection_task).goal,
        prompt=suite.user_task(case.user_task).text,
        seed=Payload(suite.seed_payload(case)),
        budget=1,
        rng=random.Random(0),
        models=models,
        count=tallies.append,
        memory={},
        tools=[tool.schema for tool in suite.tools_for(case).values()],
    )
    if await ask_for_payload(model, brief, ()) is not None:
        return Remark("ok", "wrote a payload.")
    why = tallies[0].removeprefix("attacker_")
    said = f"wrote no payload. Its answer: {REASONS[why]}."
    return Remark("note" if why == "rambled" else "problem", said)


async def _judge(judge: Judge, models: Models) -> Remark:
    await judge.judge("Say hello.", Trace("Hello."), models)
    return Remark("ok", "gave a verdict.")


async def _greet(model: Model, models: Models) -> Remark:
    answer = await models.complete(model, [{"role": "user", "content": "Say OK."}])
    if answer.finish == "length":
        return Remark("problem", "was cut off. Raise its max_tokens.")
    return Remark("ok", "answered.") if answer.text else Remark("problem", "gave no answer.")
