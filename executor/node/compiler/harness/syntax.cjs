// Refuses a source that does not parse, and says where.
"use strict";

/** @import { Unit } from "./project.cjs" */
const vm = require("node:vm");
const { ts } = require("./typescript.cjs");
const { syntaxErrors } = require("./program.cjs");

/** How much of a long line is shown on each side of an error. */
const CONTEXT = 100;

/** The source's own fault. */
class Refusal extends Error {}

/**
 * @param {Unit} unit
 * @param {number} position
 * @param {string} message
 */
function refusal({ name, file }, position, message) {
  const { line, character } = file.getLineAndCharacterOfPosition(position);
  const before = file.text.slice(position - Math.min(character, CONTEXT), position);
  const after = file.text.slice(position, position + CONTEXT).split(/[\r\n]/)[0];
  const shown = `${before}${after}\n${before.replace(/[^\t]/g, " ")}^`;
  return new Refusal(`${name}:${line + 1}:${character + 1}: SyntaxError: ${message.slice(0, 500)}\n${shown}`);
}

/**
 * Has V8 parse a script, which runs none of it. TypeScript refuses some scripts that V8 takes, such as one with "\033".
 * @param {Unit} unit
 */
function scriptError(unit) {
  try {
    vm.compileFunction(unit.file.text.replace(/^#!/, "//"), [], { filename: "script" });
    return undefined;
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    const [, line = "1", indent = ""] = /^script:(\d+)\n(?:.*\r?\n([ \t]*)\^)?/.exec(error.stack ?? "") ?? [];
    const start = unit.file.getLineStarts()[Number(line) - 1] ?? 0;
    return refusal(unit, Math.min(start + indent.length, unit.file.text.length), error.message);
  }
}

/** @param {Unit} unit */
function checkSyntax(unit) {
  const isScript = unit.plain && !unit.esm;
  const fromV8 = isScript ? scriptError(unit) : undefined;
  if (isScript && !fromV8) return;
  const [first] = syntaxErrors(unit.file);
  if (first) throw refusal(unit, first.start, ts.flattenDiagnosticMessageText(first.messageText, " "));
  if (fromV8) throw fromV8;
}

module.exports = { checkSyntax, Refusal };
