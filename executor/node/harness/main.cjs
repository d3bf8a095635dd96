// Serves one job. Its reply is the frames of any files, one line of JSON that is empty or has a failure, and then the
// output. That goes to descriptor 3, so that nothing which a tool prints can be taken for it.
"use strict";

const fs = require("node:fs");
const { readAll, writeAll, RESULT } = require("./descriptors.cjs");
const { job, JobError } = require("./job.cjs");
const stack = require("./stack.cjs");
const stdio = require("./stdio.cjs");

const READY_VARIABLE = "QILBEE_READY_FD";
const exit = process.exit.bind(process);
/** @type {((status: number) => never) | undefined} */
const reallyExit = Reflect.get(process, "reallyExit");

/** Once the tool has returned, nothing that it left running can change the reply. */
let hasReturned = false;
let hasReplied = false;

/** @param {string} reply */
function finish(reply) {
  if (hasReplied) return;
  hasReplied = true;
  writeAll(RESULT, reply);
  // An ordinary exit takes a millisecond more, and only its listeners could tell.
  if (process.listenerCount("exit") === 0) reallyExit?.call(process, 0);
  // The tool's own listeners come first, and may flush its logs or set another status.
  process.on("exit", () => {
    process.exitCode = 0;
  });
  try {
    exit(0);
  } finally {
    exit(0); // one of them threw, and they are not called twice
  }
}

/** @param {unknown} error */
function fail(error) {
  finish(`${JSON.stringify({ failure: require("./failure.cjs").explain(error) })}\n`);
}

/** Turns each way in which Node.js would end without a reply into a failure. */
function catchEarlyEnds() {
  // An unhandled rejection comes this way too. A tool that has a listener of its own deals with both itself.
  process.on("uncaughtException", (error) => {
    if (!hasReturned && process.listenerCount("uncaughtException") === 1) fail(error);
  });
  process.on("beforeExit", () => {
    fail(new JobError("exception", "the tool awaits a promise that nothing is left to settle"));
  });
  process.exit = (status) => {
    const remedy = "a tool must return or throw, and a demo belongs under a check that the file is the main module";
    const error = new Error(`process.exit(${status ?? ""}) was called: ${remedy}`);
    if (!hasReturned) fail(error);
    throw error;
  };
}

/** Tells an isolation that started this process ahead that it is ready, once it has done all that it can. */
async function prepare() {
  const descriptor = process.env[READY_VARIABLE];
  if (descriptor === undefined) return;
  delete process.env[READY_VARIABLE];
  await require("./warm.cjs").warm();
  writeAll(Number(descriptor), "\n");
  fs.closeSync(Number(descriptor));
}

/** Reads the request, and returns the text of the input, which follows it. */
function receive() {
  const received = readAll(0);
  if (received.length === 0) exit(0); // no job came
  const end = received.indexOf("\n");
  job.request = JSON.parse(received.toString("utf8", 0, end));
  return received.toString("utf8", end + 1);
}

async function serve() {
  stdio.install();
  stack.install();
  catchEarlyEnds();
  await prepare();
  const input = receive();
  const { request } = job;
  Object.assign(process.env, request.environment);
  if (request.now_ms !== undefined) require("./clock.cjs").fix(request.now_ms);
  if (request.data) require("./files.cjs").linkData(request.data);

  const value = await (request.job === "call"
    ? require("./call.cjs").call(input)
    : require("./describe.cjs").describe());
  // Node.js reports a rejection that the tool left unhandled only when the event loop turns.
  await new Promise(require("node:timers").setImmediate);
  hasReturned = true;
  finish(`{}\n${await require("./output.cjs").result(value)}`);
}

serve().catch(fail);
