// Makes one call, and prints what the client concluded.
import { Client, OutcomeUnknown, Refused, ToolFailed } from "qilbee";

async function verdict(input, id, patienceMs) {
  try {
    return `succeeded ${await new Client({ patienceMs }).call("post", input, { id })}`;
  } catch (error) {
    if (error instanceof ToolFailed) return `failed ${error.code}`;
    if (error instanceof Refused) return `refused ${error.code}`;
    if (error instanceof OutcomeUnknown) return `unknown ${error.id}`;
    throw error;
  }
}

const [input, id, patienceMs] = process.argv.slice(2);
process.stdout.write(await verdict(JSON.parse(input), id || undefined, Number(patienceMs)));
