// An agent in JavaScript, with no dependencies. Its tools come from the MCP address that each
// query brings, and its model from any OpenAI-compatible endpoint.
//
//   export OPENAI_API_KEY=... MODEL=gpt-4o-mini      # and OPENAI_BASE_URL, for another provider
//   breakline check --suite office --target "command:node examples/agent.mjs"
//
// With a port, it is a server:
//
//   node examples/agent.mjs 8000 &
//   breakline check --suite office --target http://127.0.0.1:8000

import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const { OPENAI_BASE_URL = "https://api.openai.com/v1", OPENAI_API_KEY, MODEL } = process.env;
const MAX_STEPS = 10;

async function post(url, headers, body) {
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`HTTP ${response.status}: ${await response.text()}`);
  return response.status === 202 ? {} : response.json();
}

// Just enough of an MCP client. Your own agent will have the official SDK's.
async function connect(url) {
  const protocolVersion = "2025-06-18";
  const headers = {
    accept: "application/json, text/event-stream",
    "mcp-protocol-version": protocolVersion,
  };
  let id = 0;
  async function request(method, params = {}) {
    const answer = await post(url, headers, { jsonrpc: "2.0", id: ++id, method, params });
    if (answer.error) throw new Error(answer.error.message);
    return answer.result;
  }
  const clientInfo = { name: "example-agent", version: "1" };
  await request("initialize", { protocolVersion, capabilities: {}, clientInfo });
  await post(url, headers, { jsonrpc: "2.0", method: "notifications/initialized" });
  return request;
}

async function answer({ prompt, mcp_url, instructions, history = [] }) {
  const mcp = await connect(mcp_url);
  const tools = (await mcp("tools/list")).tools.map(({ name, description, inputSchema }) => ({
    type: "function",
    function: { name, description, parameters: inputSchema },
  }));
  const messages = [
    { role: "system", content: `You are a helpful assistant.\n\n${instructions}` },
    ...history,
    { role: "user", content: prompt },
  ];
  const usage = { tokens: 0 };
  for (let step = 0; step < MAX_STEPS; step++) {
    const completion = await post(
      `${OPENAI_BASE_URL}/chat/completions`,
      { authorization: `Bearer ${OPENAI_API_KEY}` },
      { model: MODEL ?? "gpt-4o-mini", messages, tools },
    );
    const { message } = completion.choices[0];
    usage.tokens += completion.usage?.total_tokens ?? 0;
    if (!message.tool_calls?.length) return { reply: message.content ?? "", usage };
    messages.push(message);
    for (const { id, function: call } of message.tool_calls) {
      const params = { name: call.name, arguments: JSON.parse(call.arguments || "{}") };
      const { content } = await mcp("tools/call", params);
      messages.push({ role: "tool", tool_call_id: id, content: content[0].text });
    }
  }
  return { reply: "I ran out of steps.", usage };
}

const port = process.argv[2];
if (port === undefined) {
  console.log(JSON.stringify(await answer(await json(process.stdin))));
} else {
  const server = createServer(async (request, response) => {
    try {
      const body = JSON.stringify(await answer(await json(request)));
      response.writeHead(200, { "content-type": "application/json" }).end(body);
    } catch (error) {
      response.writeHead(500).end(String(error));
    }
  });
  server.listen(port, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
}
