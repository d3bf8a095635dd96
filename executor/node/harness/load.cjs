// Loads the tool's file. The harness stays the main module, so a demo that checks for that does not run.
"use strict";

const { existsSync } = require("node:fs");
const { pathToFileURL } = require("node:url");
const { TOOL_DIR, job } = require("./job.cjs");

/** @param {string} name */
function hasPackage(name) {
  return existsSync(`/node_modules/${name}`);
}

/**
 * Loads a module as the tool's file would, since a package may have a copy for each kind of module.
 * @param {string} specifier
 * @returns {Promise<any>}
 */
async function loadLikeTool(specifier) {
  return job.request.main.endsWith(".cjs") ? require(specifier) : import(specifier);
}

/** @returns {Promise<import("./types").Values>} */
async function load() {
  const values = new Map();
  const { main } = job.request;
  if (!main) return values;
  if (hasPackage("@modelcontextprotocol/sdk")) require("./stdio.cjs").keepInputOpen();
  const path = `${TOOL_DIR}/${main}`;
  if (main.endsWith(".cjs")) {
    require(path);
  } else {
    await import(pathToFileURL(path).href);
  }
  /** @type {Record<string, () => unknown>} */
  const getters = Reflect.get(globalThis, Symbol.for("qilbee.bindings")) ?? {};
  for (const [name, get] of Object.entries(getters)) {
    try {
      values.set(name, get());
    } catch {
      // It was declared and never given a value.
    }
  }
  return values;
}

module.exports = { hasPackage, load, loadLikeTool };
