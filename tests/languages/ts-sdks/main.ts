// Calls a model through an official SDK, with nothing that is particular to stipend.
// The output is the text of the reply.

import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

interface Input {
  sdk: "openai" | "anthropic";
  model: string;
  prompt: string;
  stream?: boolean;
  max_tokens?: number;
}

// Made at build time, unlike the other client, so that both ways are tested.
const openai = new OpenAI();

export default async function ask({ sdk, model, prompt, stream, max_tokens = 64 }: Input): Promise<string> {
  const request = { model, max_tokens, messages: [{ role: "user" as const, content: prompt }] };
  if (sdk === "anthropic") {
    const { messages } = new Anthropic();
    const reply = await (stream ? messages.stream(request).finalMessage() : messages.create(request));
    return reply.content.map((block) => (block.type === "text" ? block.text : "")).join("");
  }
  if (!stream) {
    return (await openai.chat.completions.create(request)).choices[0]?.message.content ?? "";
  }
  let text = "";
  for await (const chunk of await openai.chat.completions.create({ ...request, stream })) {
    text += chunk.choices[0]?.delta.content ?? "";
  }
  return text;
}
