// An agent that can be killed at any point and run again: node openai-responses.js MODEL TOOL CONVERSATION TASK
import OpenAI from "openai";
import { Client } from "qilbee";
import { load, save } from "./history.js";

const [model, tool, conversation, task] = process.argv.slice(2);
const openai = new OpenAI();
const tools = await new Client().tools([tool]);
const responses = load<OpenAI.Responses.Response[]>(conversation, []);

if (responses.length === 0) await ask(task);
for (;;) {
  const turn = responses.length - 1;
  const results = await tools.run(responses[turn], { conversation, turn });
  if (results.length === 0) break;
  await ask(results);
}
console.log(responses.at(-1)?.output_text);

async function ask(input: string | OpenAI.Responses.ResponseInput): Promise<void> {
  const previous_response_id = responses.at(-1)?.id;
  const response = await openai.responses.create({
    model,
    input,
    previous_response_id,
    tools: tools.openaiResponses(),
  });
  if (response.status === "incomplete") throw new Error("the model's turn was cut off");
  responses.push(response);
  save(conversation, responses); // before any call, so that a resumed run makes the same ones
}
