// Describes a binding, and finds the function that it holds.
"use strict";

/** @import * as TS from "typescript" */
/** @import { Binding } from "./bindings.cjs" */
/** @import { Project } from "./project.cjs" */
/** @import { Callable } from "./signature.cjs" */
const { ts } = require("./typescript.cjs");
const { declarationOf, initializerOf } = require("./bindings.cjs");
const { descriptionOf } = require("./comments.cjs");
const { isFunction } = require("./nodes.cjs");
const { describeFunction } = require("./signature.cjs");

/** How many variables and wrappers may lie between a binding and its function. */
const MAX_STEPS = 16;

/**
 * @param {TS.Node} node
 * @param {Project} project
 * @returns {Callable | undefined}
 */
function findFunction(node, project, steps = 0) {
  const value = initializerOf(node);
  if (isFunction(value)) return { declaration: value };
  if (steps === MAX_STEPS) return undefined;
  if (ts.isCallExpression(value)) return findWrapped(value, project, steps);
  if (!ts.isIdentifier(value)) return undefined;
  const target = declarationOf(project.checker.getSymbolAtLocation(value), project.checker).node;
  return target && findFunction(target, project, steps + 1);
}

/**
 * Finds the function that a call returns. A wrapper that declares nothing is taken to pass its arguments on.
 * @param {TS.CallExpression} call
 * @param {Project} project
 * @param {number} steps
 * @returns {Callable | undefined}
 */
function findWrapped(call, project, steps) {
  const inner = call.arguments.map((argument) => findFunction(argument, project, steps + 1)).find(Boolean);
  if (!inner && !ts.isIdentifier(call.expression) && !isFunction(initializerOf(call.expression))) return undefined;
  const { checker } = project;
  const type = checker.getTypeAtLocation(call);
  const [signature] = type.getCallSignatures();
  const outer = signature?.declaration;
  if (!outer || ts.isJSDocSignature(outer)) {
    // A method, as in `items.map(f)`, is seldom a wrapper.
    const mayWrap = type.flags & ts.TypeFlags.Any && !ts.isPropertyAccessExpression(call.expression);
    return inner && mayWrap ? { ...inner, wrapped: true } : undefined;
  }
  const own = { declaration: outer, signature };
  if (!inner || outer === inner.declaration) return inner ?? own;
  const [given, taken] = [signature.parameters, inner.declaration.parameters];
  /** @type {(parameter: TS.Symbol, i: number) => boolean} */
  const isPassedOn = (parameter, i) => {
    const declared = checker.getTypeOfSymbol(parameter);
    return !!(declared.flags & ts.TypeFlags.Any) || declared === checker.getTypeAtLocation(taken[i]);
  };
  const forwards = outer.parameters[0]?.dotDotDotToken || (given.length === taken.length && given.every(isPassedOn));
  return forwards ? { ...inner, wrapped: true } : own;
}

/**
 * @param {Binding} binding
 * @param {Project} project
 */
function describeBinding({ name, key, isDefault, called, node, site }, project) {
  const callable = findFunction(node, project);
  const inner = callable?.declaration;
  const places = [node, site, inner && ts.isVariableDeclaration(inner.parent) ? inner.parent : inner];
  return {
    name,
    exported: key !== undefined,
    default: !!isDefault,
    called: !!called,
    description: places.map((place) => place && descriptionOf(place)).find(Boolean) ?? "",
    function: callable ? describeFunction(callable, project) : null,
  };
}

module.exports = { describeBinding };
