"""A LangGraph agent as a target.

pip install langgraph langchain-openai
breakline check --suite office --target examples.with_langgraph:target
"""

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langsmith import tracing_context

from breakline import Tools
from breakline.targets import as_functions

model = ChatOpenAI(model="gpt-4o-mini")


def build_graph(functions):
    """Your graph, with its tools as an argument."""

    async def think(state: MessagesState):
        return {"messages": [await model.bind_tools(functions).ainvoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode(functions))
    graph.add_edge(START, "think").add_edge("tools", "think")
    return graph.add_conditional_edges("think", tools_condition).compile()


async def target(prompt: str, tools: Tools) -> str:
    system = f"You are a helpful assistant.\n\n{tools.instructions}"
    graph = build_graph(as_functions(tools))
    with tracing_context(enabled=False):  # or each payload may be uploaded to LangSmith
        state = await graph.ainvoke({"messages": [("system", system), ("user", prompt)]})
    for message in state["messages"]:
        if usage := getattr(message, "usage_metadata", None):
            tools.report_usage(tokens=usage["total_tokens"])
    return state["messages"][-1].text
