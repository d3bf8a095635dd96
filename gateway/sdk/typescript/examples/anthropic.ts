// An agent that can be killed at any point and run again: node anthropic.js MODEL TOOL CONVERSATION TASK
import Anthropic from "@anthropic-ai/sdk";
import { Client } from "qilbee";
import { load, save } from "./history.js";

const [model, tool, conversation, task] = process.argv.slice(2);
const anthropic = new Anthropic();
const tools = await new Client().tools([tool]);
const messages = load<Anthropic.MessageParam[]>(conversation, [{ role: "user", content: task }]);

for (;;) {
  if (messages.at(-1)?.role !== "assistant") {
    const { content, stop_reason } = await anthropic.messages.create({
      model,
      max_tokens: 1024,
      messages,
      tools: tools.anthropic(),
    });
    if (stop_reason === "max_tokens") throw new Error("the model's turn was cut off");
    messages.push({ role: "assistant", content });
    save(conversation, messages); // before any call, so that a resumed run makes the same ones
  }
  const turn = messages.length - 1;
  const results = await tools.run(messages[turn], { conversation, turn });
  if (results.length === 0) break;
  messages.push(...results);
}
console.log(messages.at(-1)?.content);
