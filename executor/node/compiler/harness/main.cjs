// Compiles the sources on standard input, and replies on descriptor 3.
"use strict";

const fs = require("node:fs");
const { Refusal } = require("./syntax.cjs");
const { compile } = require("./compile.cjs");

const READY_VARIABLE = "QILBEE_READY_FD";

/** Has the compiler's own code compiled by V8, and the standard types parsed, while no job waits for that. */
function prepare() {
  const ready = process.env[READY_VARIABLE];
  if (!ready) return;
  compile(require("./sample.cjs"));
  delete process.env[READY_VARIABLE];
  fs.writeSync(Number(ready), "1");
  fs.closeSync(Number(ready));
}

function reply() {
  const request = JSON.parse(fs.readFileSync(0, "utf8"));
  try {
    return { tool: compile(request) };
  } catch (error) {
    if (error instanceof Refusal) return { refusal: error.message };
    if (error instanceof RangeError) return { refusal: `${request.main} cannot be compiled: it is nested too deeply` };
    throw error;
  }
}

prepare();
fs.writeFileSync(3, `{}\n${JSON.stringify(reply())}`);
process.exit(0);
