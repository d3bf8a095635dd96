// An agent that can be killed at any point and run again: node openai-chat.js MODEL TOOL CONVERSATION TASK
import OpenAI from "openai";
import { Client } from "qilbee";
import { load, save } from "./history.js";

const [model, tool, conversation, task] = process.argv.slice(2);
const openai = new OpenAI();
const tools = await new Client().tools([tool]);
const messages = load<OpenAI.ChatCompletionMessageParam[]>(conversation, [{ role: "user", content: task }]);

for (;;) {
  let message = messages.at(-1);
  if (message?.role !== "assistant") {
    const [choice] = (await openai.chat.completions.create({ model, messages, tools: tools.openai() })).choices;
    if (choice.finish_reason === "length") throw new Error("the model's turn was cut off");
    message = choice.message;
    messages.push(message);
    save(conversation, messages); // before any call, so that a resumed run makes the same ones
  }
  const results = await tools.run(message, { conversation, turn: messages.length - 1 });
  if (results.length === 0) break;
  messages.push(...results);
}
console.log(messages.at(-1)?.content);
