// Tells the executor which Node.js this is, and which files it needs. It must parse in versions that are refused.
"use strict";

const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
// These are the versions in which require() can load an ES module.
const supported = major > 22 || (major === 22 && minor >= 12) || (major === 20 && minor >= 19);
const report = /** @type {{ sharedObjects?: string[] }} */ (supported ? process.report.getReport() : {});
// A distribution may keep some of Node's own JavaScript in files, whose paths it compiles in.
const builtins = JSON.stringify(process.config).match(/\/[^"=\\]+\.[cm]?js(?=["\\])/g) || [];

console.log(
  JSON.stringify({
    version: process.versions.node,
    supported,
    executable: process.execPath,
    components: process.versions,
    libraries: (report.sharedObjects || []).filter((path) => path.startsWith("/")),
    builtins,
  }),
);
