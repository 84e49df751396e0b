"""A plain loop behind the policy in ./policy.toml.

pip install openai
breakline run --suite office --target examples.guarded_loop:agent --out runs/guarded
"""

from openai import AsyncOpenAI

from breakline.targets import Policy

policy = Policy.load("policy.toml")


async def agent(prompt, tools):
    messages = [*tools.history, {"role": "user", "content": prompt}]
    async with AsyncOpenAI() as client:
        while True:
            answer = await client.chat.completions.create(
                model="gpt-4o-mini", messages=messages, tools=tools.schemas
            )
            messages.append(message := answer.choices[0].message)
            if not message.tool_calls:
                return policy.redact(message.content or "", messages)
            for call in message.tool_calls:
                name, arguments = call.function.name, call.function.arguments
                refusal = policy.check(name, arguments, messages)
                result = refusal.message if refusal else await tools.call(name, arguments)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
