// Loads the TypeScript compiler, from V8's code cache if there is one.
"use strict";

const fs = require("node:fs");
const vm = require("node:vm");

const FOLDER = "/typescript/node_modules/typescript/lib";
const filename = `${FOLDER}/typescript.js`;
const cache = process.env.QILBEE_CODE_CACHE;

const text = `(function (module, require, __filename, __dirname) {${fs.readFileSync(filename, "latin1")}\n})`;
const script = new vm.Script(text, { filename, cachedData: cache ? fs.readFileSync(cache) : undefined });
const loaded = { exports: {} };
script.runInThisContext()(loaded, require, filename, FOLDER);

module.exports = { ts: /** @type {typeof import("typescript")} */ (loaded.exports), script, FOLDER };
