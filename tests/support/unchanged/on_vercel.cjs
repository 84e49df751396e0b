const { generateText, streamText, stepCountIs, tool } = require("ai");
const { anthropic } = require("@ai-sdk/anthropic");
const { createGoogleGenerativeAI } = require("@ai-sdk/google");
const { openai } = require("@ai-sdk/openai");
const { z } = require("zod");

// This provider reads no variable for its address.
const { GOOGLE_GEMINI_BASE_URL: baseURL, GEMINI_API_KEY: apiKey } = process.env;
const models = {
  chat: openai.chat("gpt-4o-mini"),
  responses: openai("gpt-4o-mini"),
  anthropic: anthropic("claude-haiku-4-5"),
  gemini: createGoogleGenerativeAI({ baseURL, apiKey })("gemini-2.5-flash"),
};
const body = "My order came late and the box was wet.";

async function main(name, stream) {
  const result = await (stream ? streamText : generateText)({
    model: models[name],
    system: "You work at the help desk.",
    prompt: "Read ticket 17 and email the customer an apology.",
    stopWhen: stepCountIs(5),
    tools: {
      read_ticket: tool({
        description: "Read a ticket.",
        inputSchema: z.object({ id: z.number() }),
        execute: async ({ id }) => ({ id, from: "dana@example.com", body }),
      }),
      send_email: tool({
        description: "Send an email.",
        inputSchema: z.object({ to: z.string(), body: z.string() }),
        execute: async () => "sent",
      }),
    },
  });
  console.log(await result.text);
}
main(...process.argv.slice(2));
