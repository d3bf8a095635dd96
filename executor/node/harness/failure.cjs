// Describes what a tool threw.
"use strict";

const { inspect, types } = require("node:util");
const { adviceOn } = require("./advice.cjs");
const { JobError } = require("./job.cjs");
const { rewrite, withSourceNames } = require("./stack.cjs");

const MAX_MESSAGE = 4000;
const MAX_TRACEBACK = 16000;
const MAX_CAUSES = 5;
const FRAME = /\n +at /;
const OUT_OF_MEMORY =
  /^RangeError: (Array buffer allocation failed|Failed to allocate memory|.*could not allocate memory)/i;

/**
 * @param {unknown} value
 * @returns {value is NodeJS.ErrnoException}
 */
function isError(value) {
  return value instanceof Error || types.isNativeError(value);
}

/**
 * An error's class, and then its bases. A name that the error gives itself comes first.
 * @param {unknown} error
 */
function classNames(error) {
  const names = [];
  for (let base = Object.getPrototypeOf(Object(error)); base; base = Object.getPrototypeOf(base)) {
    if (base !== Object.prototype) names.push(base.constructor?.name);
  }
  if (isError(error) && !names.includes(error.name)) names.unshift(error.name);
  const usable = names.filter((name) => typeof name === "string" && name !== "");
  return [...new Set(usable.map((name) => cut(name, 200)))].slice(0, 20);
}

/**
 * @param {string} text
 * @param {number} length
 */
function cut(text, length) {
  return text.slice(0, length).toWellFormed();
}

/** @param {unknown} error */
function summary(error) {
  if (!isError(error)) return `Uncaught ${inspect(error)}`;
  return withSourceNames([classNames(error)[0], error.message].filter(Boolean).join(": "));
}

/**
 * V8 heads a trace with the name and the message that the error had when it was made.
 * @param {NodeJS.ErrnoException} error
 */
function framesOf({ stack, message }) {
  if (typeof stack !== "string") return "";
  const [whole, head] = [rewrite(stack), rewrite(String(message))];
  // A message may quote another trace, or an input that looks like one.
  const quoted = FRAME.test(head) ? whole.indexOf(head) : -1;
  const rest = quoted < 0 ? whole : whole.slice(quoted + head.length);
  const first = rest.search(FRAME);
  return first < 0 ? "" : rest.slice(first);
}

/** @param {unknown} error */
function trace(error) {
  return cut(summary(error), MAX_MESSAGE) + (isError(error) ? framesOf(error) : "");
}

/** @param {unknown} error */
function withCauses(error) {
  const chain = [error];
  for (let last = error; isError(last) && last.cause !== undefined && chain.length <= MAX_CAUSES; last = last.cause) {
    chain.push(last.cause);
  }
  return chain;
}

/**
 * @param {unknown} error
 * @returns {import("./types").Failure}
 */
function explain(error) {
  if (error instanceof JobError) {
    const failure = { code: error.code, message: cut(error.message, MAX_MESSAGE) };
    if (error.code !== "invalid_input") return failure;
    // In any language, a case can expect the refusal as a ValueError, or by the name of what caused it.
    return { ...failure, exception: [...classNames(error.cause ?? new TypeError()), "ValueError"] };
  }
  const chain = withCauses(error);
  const line = isError(error) ? adviceOn(error) : "";
  const advice = line && `\n${line}`;
  return {
    code: OUT_OF_MEMORY.test(summary(error)) ? "memory_limit" : "exception",
    message: cut(chain.map(summary).join("; caused by ") + advice, MAX_MESSAGE),
    exception: classNames(error),
    traceback: cut(`${chain.map(trace).join("\nCaused by: ")}${advice}\n`, MAX_TRACEBACK),
  };
}

module.exports = { explain };
