// Says how to call a function: its schemas, and where the input's values go.
"use strict";

/** @import * as TS from "typescript" */
/** @import { Project } from "./project.cjs" */
/** @import { Schema } from "./schemas.cjs" */
const { ts } = require("./typescript.cjs");
const { Parameters } = require("./parameters.cjs");
const { object, withoutConversions } = require("./schemas.cjs");
const { Writer } = require("./types.cjs");

/**
 * @typedef {object} Callable
 * @property {TS.SignatureDeclaration} declaration
 * @property {TS.Signature} [signature] The declaration with its type arguments, if it has been given any.
 * @property {boolean} [wrapped] Whether a wrapper gets its result, and may return another.
 */

/**
 * The schema of a parameter that gets the whole input, or nothing if it is not an object that JSON gives as it is.
 * @param {Schema} schema
 * @returns {Schema | undefined}
 */
function asWhole(schema) {
  if (schema.javascript) return undefined;
  /** @type {Schema[]} */
  const choices = (schema.anyOf ?? [schema]).filter((/** @type {Schema} */ choice) => choice.type !== "null");
  if (!choices.every((choice) => choice.type === "object" && !choice.javascript)) return undefined;
  return choices.length === 1 ? choices[0] : { type: "object", anyOf: choices };
}

/**
 * Only a declared type is a promise. An inferred one can be wrong, as where a value is `any`.
 * @param {Callable} callable
 * @param {Parameters} parameters
 */
function outputSchema({ declaration, wrapped }, { checker, signature, isJS }) {
  const isDeclared = declaration.type || (isJS && ts.getJSDocReturnType(declaration));
  if (wrapped || !isDeclared || !checker || !signature) return {};
  const type = checker.getAwaitedType(signature.getReturnType());
  return type ? withoutConversions(new Writer(checker, "output").schema(type)) : {};
}

/**
 * @param {Callable} callable
 * @param {Project} project
 */
function describeFunction(callable, project) {
  const parameters = new Parameters(callable, project);
  const { nodes } = parameters;
  const members = nodes.map((node) => parameters.member(node));
  const whole = members.length === 1 ? asWhole(members[0].bare) : undefined;
  const given = members.filter((_, i) => !parameters.takesFunction(nodes[i]));
  const callback = members.find((member) => member.required && !given.includes(member));
  const conversions = whole ?? object(given, false);
  const advice = "give it a default, or take a name from a union of strings";
  const unresolved = nodes.map((node) => parameters.unresolved(node)).find(Boolean);
  const problem = callback
    ? `${callback.name} is a function, which JSON cannot hold; ${advice}`
    : parameters.writer?.problem;
  return {
    problem: unresolved ?? problem ?? "",
    input_schema: withoutConversions(conversions),
    output_schema: outputSchema(callable, parameters),
    whole: !!whole,
    parameters: members.map(({ name }) => name),
    rest: !!nodes.at(-1)?.dotDotDotToken,
    conversions,
  };
}

module.exports = { describeFunction };
