// Replies with V8's code cache of the compiler. It reads no job, so nothing of a tenant's can be in that.
"use strict";

const fs = require("node:fs");
const { script } = require("./typescript.cjs");
const { compile } = require("./compile.cjs");

compile(require("./sample.cjs"));
fs.writeFileSync(3, `{}\n"${script.createCachedData().toString("base64")}"`);
