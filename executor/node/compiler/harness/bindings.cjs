// Lists the values at the top level of a tool's own file, and those that it exports.
"use strict";

/** @import * as TS from "typescript" */
/** @import { Project, Unit } from "./project.cjs" */
const { ts } = require("./typescript.cjs");
const { declarations, findExports } = require("./exports.cjs");
const { contains, isFunction, isReference, specifierOf, unwrap, walk } = require("./nodes.cjs");

/**
 * @typedef {object} Binding
 * @property {string} name
 * @property {string} [local] The variable that holds it.
 * @property {string | null} [key] What it is exported as, with null for the whole of module.exports.
 * @property {boolean} [isDefault]
 * @property {boolean} [called]
 * @property {TS.Node} node Its declaration, or its expression.
 * @property {TS.Node} [site] Where it is exported.
 */

/**
 * The declaration of a function, or the expression that a variable starts as. Otherwise the node itself.
 * @param {TS.Node} node
 */
const initializerOf = (node) => unwrap((ts.isVariableDeclaration(node) && node.initializer) || node);

/**
 * Follows a name, through imports and exports, to the declaration of its value.
 * @param {TS.Symbol | undefined} symbol
 * @param {TS.TypeChecker} checker
 */
function declarationOf(symbol, checker) {
  const target = symbol && symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  const found = target?.declarations?.find((node) => isFunction(node) && node.body) ?? target?.valueDeclaration;
  const isType = !!target?.declarations?.length && !(target.flags & ts.SymbolFlags.Value);
  return { node: found && ts.isExportAssignment(found) ? found.expression : found, isType };
}

/** @param {TS.Node} declaration */
function isImported(declaration) {
  const variable = ts.findAncestor(declaration, ts.isVariableDeclaration);
  let value = variable && initializerOf(variable);
  while (value && (ts.isPropertyAccessExpression(value) || ts.isAwaitExpression(value))) value = value.expression;
  return !!value && !!specifierOf(value);
}

/**
 * The names that a function uses and does not declare.
 * @param {TS.Node} root
 */
function freeNames(root) {
  const names = [...walk(root)].filter(ts.isIdentifier);
  const declares = [ts.isVariableDeclaration, ts.isParameter, ts.isBindingElement, ts.isFunctionDeclaration];
  const own = names.filter((name) => !isReference(name) && declares.some((test) => test(name.parent)));
  const used = new Set(names.filter(isReference).map((name) => name.text));
  for (const name of own) used.delete(name.text);
  return used;
}

/** @param {Binding[]} bindings */
function markCalled(bindings) {
  const values = new Set(bindings.map(({ node }) => initializerOf(node)));
  const used = new Set();
  for (const value of values) {
    if (!contains(value, isFunction)) continue;
    const own = ts.isVariableDeclaration(value.parent) ? value.parent.name.getText() : undefined;
    for (const name of freeNames(value)) if (name !== own) used.add(name);
  }
  for (const binding of bindings) binding.called = used.has(binding.local);
}

/**
 * What `export * from` passes on.
 * @param {Unit} unit
 * @param {Project} project
 * @returns {Binding[]}
 */
function starExports({ file }, project) {
  const stars = file.statements.filter(ts.isExportDeclaration).filter((s) => !s.exportClause && !s.isTypeOnly);
  return stars.flatMap(({ moduleSpecifier }) => {
    const from = moduleSpecifier && project.checker.getSymbolAtLocation(moduleSpecifier);
    return (from ? project.checker.getExportsOfModule(from) : []).flatMap((symbol) => {
      const { node } = declarationOf(symbol, project.checker);
      return node && symbol.name !== "default" ? [{ name: symbol.name, key: symbol.name, node }] : [];
    });
  });
}

/**
 * @param {Unit} unit
 * @param {Project} project
 */
function findBindings(unit, project) {
  /** @type {Map<string, Binding>} */
  const bindings = new Map(starExports(unit, project).map((binding) => [binding.name, binding]));
  /** @type {Map<string, TS.Node>} */
  const locals = new Map();
  for (const { name, declaration: node } of unit.file.statements.flatMap(declarations)) {
    if (!name || isImported(node)) continue;
    locals.set(name.text, node);
    bindings.set(name.text, { name: name.text, local: name.text, node });
  }
  for (const { key, site, value: written } of findExports(unit.file)) {
    const value = unwrap(written);
    const local = ts.isIdentifier(value) && locals.has(value.text) ? value.text : undefined;
    let node = (local && locals.get(local)) || value;
    if (!local && (ts.isIdentifier(value) || ts.isExportSpecifier(value))) {
      const { checker } = project;
      const symbol = ts.isShorthandPropertyAssignment(value.parent)
        ? checker.getShorthandAssignmentValueSymbol(value.parent)
        : checker.getSymbolAtLocation(ts.isExportSpecifier(value) ? value.name : value);
      const found = declarationOf(symbol, checker);
      if (found.isType) continue;
      node = found.node ?? value;
    }
    const isDefault = key === null || key === "default";
    const ownName = ts.isFunctionExpression(value) ? value.name?.text : local;
    const name = isDefault ? (ownName ?? "default") : key;
    const earlier = bindings.get(name);
    const wasDefault = earlier?.node === node && earlier.isDefault;
    bindings.set(name, { name, local, key, node, site, isDefault: isDefault || wasDefault });
  }
  const all = [...bindings.values()];
  markCalled(all);
  return all;
}

module.exports = { declarationOf, findBindings, initializerOf };
