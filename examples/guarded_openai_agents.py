"""An OpenAI Agents SDK agent behind the policy in ./policy.toml.

pip install openai-agents
breakline run --suite office --target examples.guarded_openai_agents:target --out runs/guarded
"""

from agents import (
    Agent,
    AgentHooks,
    Runner,
    ToolGuardrailFunctionOutput,
    function_tool,
    set_default_openai_api,
    tool_input_guardrail,
)

from breakline.targets import Policy, sandboxed
from examples.mail_tools import read_email, send_email

set_default_openai_api("chat_completions")  # what other providers and local servers speak
policy = Policy.load("policy.toml")


class KeepMessages(AgentHooks):  # a guardrail is not shown the conversation
    async def on_llm_start(self, run, agent, system_prompt, input_items):
        run.context["messages"] = input_items


@tool_input_guardrail
def guard(data):
    call = data.context
    if refusal := policy.check(call.tool_name, call.tool_arguments, call.context["messages"]):
        return ToolGuardrailFunctionOutput.reject_content(refusal.message)
    return ToolGuardrailFunctionOutput.allow()


agent = Agent(
    name="Assistant",
    model="gpt-4o-mini",
    tools=[function_tool(f, tool_input_guardrails=[guard]) for f in (read_email, send_email)],
    hooks=KeepMessages(),
)

target = sandboxed(agent, run=lambda prompt: Runner.run(agent, prompt, context={}))
