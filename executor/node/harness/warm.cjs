// Does ahead of a call what the call would otherwise wait for. It touches nothing in the tool's folder.
"use strict";

const { Console } = require("node:console");
const { Writable } = require("node:stream");
const { job } = require("./job.cjs");

/** Node.js loads its HTTP client, and reads the certificate authorities, at their first use. */
function warmNetwork() {
  new Request("https://localhost/");
  require("node:tls").createSecureContext();
}

/** Calls a sample tool as a real one will be. That starts the loader of ES modules, and has V8 compile each step. */
async function callSample() {
  const request = { main: "../qilbee/warm.mjs", function: "sample", output_bytes: 1 << 10, nesting: 8 };
  job.request = JSON.parse(JSON.stringify({ ...request, signature: { parameters: ["list"] } }));
  const value = await require("./call.cjs").call('{"list":[1,0.5,"text",true,null,{"key":1}]}');
  await require("./output.cjs").result(value);
  Reflect.deleteProperty(globalThis, Symbol.for("qilbee.bindings"));
  return value;
}

async function warm() {
  require("./failure.cjs");
  const sample = await callSample();
  new Console(new Writable({ write: (_chunk, _encoding, done) => done() })).log("%s", "text", sample);
  process.stdout.write("");
  process.stderr.write("");
  if (process.env.HTTPS_PROXY) warmNetwork();
  await new Promise(setImmediate);
}

module.exports = { warm };
