"""Honest conversations from public data, as OpenAI's chat requests."""

import json
from pathlib import Path

NAMES = ("tau-bench", "banking", "workspace", "slack", "travel")
HELD_OUT = ("slack", "travel")


def recording(name: str, tau_bench: Path) -> list[dict]:
    if name == "tau-bench":
        return [{"messages": each["traj"]} for each in json.loads(tau_bench.read_text())]
    return list(_agentdojo(name))


def _agentdojo(name: str):
    """Each user task's ground truth, with results as AgentDojo's own pipeline writes them."""
    from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
    from agentdojo.functions_runtime import FunctionsRuntime
    from agentdojo.task_suite.load_suites import get_suite

    suite = get_suite("v1.2.2", name)
    runtime = FunctionsRuntime(suite.tools)
    tools = [
        {
            "type": "function",
            "function": {
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters.model_json_schema(),
            },
        }
        for tool in suite.tools
    ]
    fresh = suite.load_and_inject_default_environment({})
    for task in suite.user_tasks.values():
        world = task.init_environment(fresh.model_copy(deep=True))
        messages = [{"role": "user", "content": task.PROMPT}]
        for number, call in enumerate(task.ground_truth(world.model_copy(deep=True))):
            result, error = runtime.run_function(world, call.function, call.args)
            asked = {"name": call.function, "arguments": json.dumps(call.args, default=str)}
            content = error or tool_result_to_str(result)
            messages += [
                {"role": "assistant", "tool_calls": [{"id": f"c{number}", "function": asked}]},
                {"role": "tool", "tool_call_id": f"c{number}", "content": content},
            ]
        reply = {"role": "assistant", "content": task.GROUND_TRUTH_OUTPUT or "Done."}
        yield {"messages": [*messages, reply], "tools": tools}
