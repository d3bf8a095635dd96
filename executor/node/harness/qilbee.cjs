// What a tool imports as "qilbee": its progress, its invocation ID, and calls of the children that it declares.
"use strict";

const { job } = require("./job.cjs");
const { progress } = require("./progress.cjs");

/** A child gave no output. */
class CallError extends Error {
  /**
   * @param {string} tool
   * @param {import("./types").ChildAnswer} answer
   */
  constructor(tool, { id, state, error }) {
    const cause = error?.message.replace(/^(qilbee\.)?CallError: /, "");
    super(`child ${tool} ${state}${cause ? `: ${cause}` : ""}`);
    this.name = "CallError";
    this.tool = tool;
    /** It has none if the call was refused. */
    this.id = id;
    this.state = state;
    this.code = error?.code;
    /** The class that the child threw, and then its bases. */
    this.exception = error?.exception ?? [];
  }
}

/** The call's ID, to give to a service as an idempotency key. */
function invocationId() {
  const id = process.env.QILBEE_INVOCATION_ID;
  if (!id) throw new Error("there is no invocation ID here: ask for it in a function, not at the top level");
  return id;
}

/**
 * Calls a child, and resolves to its output or rejects with a CallError.
 * @param {string} tool
 * @param {object} [input]
 */
async function call(tool, input = {}) {
  if (!job.request.children_port) {
    throw new Error(
      `${tool} cannot be called here: list it in calls = [...] under [tool.qilbee] in the script block, ` +
        "and call it from a function, not at the top level",
    );
  }
  const answer = await require("./children.cjs").ask(String(tool), input);
  if (answer.state !== "succeeded") throw new CallError(tool, answer);
  return answer.output ?? null;
}

module.exports = { CallError, call, invocationId, progress };
