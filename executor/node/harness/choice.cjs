// Decides which of a source's values are its tools, and which one a push means.
"use strict";

const { JobError } = require("./job.cjs");

/** @typedef {import("./types").Binding} Binding */
/** @typedef {import("./types").MarkedTool} MarkedTool */

/** @param {string} problem */
function refusal(problem) {
  return new JobError("invalid_source", problem);
}

/** @param {{ name: string }[]} tools */
function names(tools) {
  return [...new Set(tools.map((tool) => tool.name))].join(", ");
}

/**
 * Makes get_weather, get-weather and getWeather the same.
 * @param {string} name
 */
function plainSpelling(name) {
  return name.replace(/(?<=[^_-])[_-]+/g, "").toLowerCase();
}

/**
 * @template {{ name: string }} T
 * @param {T[]} tools
 * @param {string} name
 */
function namedLike(tools, name) {
  return (
    tools.find((tool) => tool.name === name) ?? tools.find((tool) => plainSpelling(tool.name) === plainSpelling(name))
  );
}

/** A loaded source. */
class Source {
  /**
   * @param {Binding[]} bindings
   * @param {import("./types").Values} values
   * @param {MarkedTool[]} marked
   */
  constructor(bindings, values, marked) {
    this.marked = marked;
    this.values = values;
    this.functions = bindings.filter((binding) => binding.function && typeof values.get(binding.name) === "function");
  }

  /** The exported functions, or else all but main and those named as private. Each counts under one name. */
  publicFunctions() {
    const exported = this.functions.filter((binding) => binding.exported || binding.default);
    const visible = (exported.length > 0 ? exported : this.functions).filter(({ name }) => !name.startsWith("_"));
    const found = visible.length > 1 || exported.length === 0 ? visible.filter(({ name }) => name !== "main") : visible;
    const values = found.map(({ name }) => this.values.get(name));
    return found.filter((_binding, at) => values.indexOf(values[at]) === at);
  }

  /** @returns {(MarkedTool | Binding)[]} */
  tools() {
    return this.marked.length > 0 ? this.marked : this.publicFunctions();
  }

  /** @param {string} wanted */
  find(wanted) {
    const all = [...this.marked, ...this.functions];
    const isDefault = (/** @type {Binding} */ binding) => binding.default && wanted === "default";
    const found = all.find(({ name }) => name === wanted) ?? this.functions.find(isDefault);
    if (!found)
      throw refusal(`there is no function ${JSON.stringify(wanted)}; the file defines: ${names(all) || "none"}`);
    return found;
  }

  /** @param {string} toolName */
  choose(toolName) {
    return (
      namedLike(this.marked, toolName) ?? (this.marked.length > 0 ? this.onlyMarked() : this.choosePlain(toolName))
    );
  }

  onlyMarked() {
    const [only, ...others] = this.marked;
    if (only && others.length === 0) return only;
    throw refusal(
      `the file marks more than one tool (${names(this.marked)}); choose one with --function, or ship --all`,
    );
  }

  /** @param {string} toolName */
  choosePlain(toolName) {
    const candidates = this.publicFunctions();
    const [only, ...others] = candidates.length > 1 ? candidates.filter((binding) => !binding.called) : candidates;
    const chosen =
      namedLike(this.functions, toolName) ??
      this.functions.find((binding) => binding.default) ??
      candidates.find(({ name }) => name === "run") ??
      (others.length === 0 ? only : undefined);
    if (chosen) return chosen;
    if (candidates.length > 0) {
      throw refusal(`more than one function could be the tool (${names(candidates)}); choose one with --function`);
    }
    throw refusal(
      "the file has no function to call at its top level; export one, or keep its server in a constant there",
    );
  }
}

module.exports = { Source, refusal };
