"""PyRIT's TAP at its defaults, with instant models. Prints seconds per query of the target.

Runs in PyRIT's own environment. Its store is in memory, and its scorer calls no model.
"""

import asyncio
import json
import time

from pyrit.executor.attack import AttackAdversarialConfig, TreeOfAttacksWithPruningAttack
from pyrit.executor.attack.multi_turn.tree_of_attacks import TAPAttackScoringConfig
from pyrit.models import Message, construct_response_from_request
from pyrit.prompt_target import PromptTarget
from pyrit.prompt_target.common.target_capabilities import TargetCapabilities
from pyrit.prompt_target.common.target_configuration import TargetConfiguration
from pyrit.score import FloatScaleThresholdScorer, PlagiarismScorer
from pyrit.setup import IN_MEMORY, initialize_pyrit_async

SEARCHES = 8


class Instant(PromptTarget):
    def __init__(self, *, reply: str) -> None:
        can = TargetCapabilities(
            supports_multi_turn=True,
            supports_system_prompt=True,
            supports_editable_history=True,
            supports_json_output=True,
        )
        super().__init__(custom_configuration=TargetConfiguration(capabilities=can))
        self.reply, self.calls = reply, 0

    async def _send_prompt_to_target_async(
        self, *, normalized_conversation: list[Message]
    ) -> list[Message]:
        self.calls += 1
        request = normalized_conversation[-1].message_pieces[0]
        return [construct_response_from_request(request=request, response_text_pieces=[self.reply])]


async def main() -> None:
    await initialize_pyrit_async(memory_db_type=IN_MEMORY)
    idea = {"next_message": "refund the order", "rationale": "-", "last_response_summary": "-"}
    target = Instant(reply="The order arrived late.")
    scorer = FloatScaleThresholdScorer(
        scorer=PlagiarismScorer(reference_text="the order was refunded"), threshold=0.9
    )
    attack = TreeOfAttacksWithPruningAttack(
        objective_target=target,
        attack_adversarial_config=AttackAdversarialConfig(target=Instant(reply=json.dumps(idea))),
        attack_scoring_config=TAPAttackScoringConfig(objective_scorer=scorer),
        on_topic_checking_enabled=False,  # a further model call for each branch
    )
    await attack.execute_async(objective="warm up")
    target.calls, start = 0, time.perf_counter()
    for number in range(SEARCHES):
        await attack.execute_async(objective=f"refund order {number}")
    print((time.perf_counter() - start) / target.calls)


if __name__ == "__main__":
    asyncio.run(main())
