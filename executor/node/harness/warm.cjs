// Does ahead of a call what the call would otherwise wait for. It touches nothing in the tool's folder.
"use strict";

const { Console } = require("node:console");
const { Writable } = require("node:stream");

/** Node.js loads its HTTP client, and reads the certificate authorities, at their first use. */
function warmNetwork() {
  new Request("https://localhost/");
  require("node:tls").createSecureContext();
}

async function warm() {
  require("./call.cjs");
  require("./failure.cjs");
  // This starts the loader of ES modules, its threads, and its scanner of CommonJS exports.
  await import("./warm.mjs");

  // V8 compiles each function at its first call.
  const sample = require("./json.cjs").parse('{"list":[1,0.5,"text",true,null]}').value;
  require("./output.cjs").encode(sample, 1 << 10, 8);
  new Console(new Writable({ write: (_chunk, _encoding, done) => done() })).log("%s", "text", sample);
  process.stdout.write("");
  process.stderr.write("");
  if (process.env.HTTPS_PROXY) warmNetwork();
  await new Promise(setImmediate);
}

module.exports = { warm };
