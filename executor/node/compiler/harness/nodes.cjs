// Small questions about syntax trees.
"use strict";

/** @import * as TS from "typescript" */
const { ts } = require("./typescript.cjs");

/**
 * Yields a node and all below it, but for what is below a node that `enter` rejects. It does not recurse.
 * @param {TS.Node} root
 * @param {(node: TS.Node) => boolean} [enter]
 */
function* walk(root, enter = () => true) {
  const stack = [root];
  for (let node = stack.pop(); node; node = stack.pop()) {
    yield node;
    if (!enter(node)) continue;
    /** @type {TS.Node[]} */
    const children = [];
    ts.forEachChild(node, (child) => void children.push(child));
    for (const child of children.reverse()) stack.push(child);
  }
}

/**
 * @param {TS.Node} root
 * @param {(node: TS.Node) => boolean} test
 * @param {(node: TS.Node) => boolean} [enter]
 */
function contains(root, test, enter) {
  for (const node of walk(root, enter)) if (test(node)) return true;
  return false;
}

/** @param {TS.Node} node */
const isNotFunction = (node) => !ts.isFunctionLike(node);

/**
 * @param {TS.Node} node
 * @param {TS.SyntaxKind} kind
 */
const hasModifier = (node, kind) => ts.canHaveModifiers(node) && !!ts.getModifiers(node)?.some((m) => m.kind === kind);

/**
 * Removes parentheses and assertions of type.
 * @param {TS.Node} node
 */
function unwrap(node) {
  while (
    ts.isParenthesizedExpression(node) ||
    ts.isAssertionExpression(node) ||
    ts.isSatisfiesExpression(node) ||
    ts.isNonNullExpression(node)
  ) {
    node = node.expression;
  }
  return node;
}

/**
 * @param {TS.Node} node
 * @returns {node is TS.FunctionDeclaration | TS.FunctionExpression | TS.ArrowFunction | TS.MethodDeclaration}
 */
const isFunction = (node) =>
  ts.isFunctionDeclaration(node) ||
  ts.isFunctionExpression(node) ||
  ts.isArrowFunction(node) ||
  ts.isMethodDeclaration(node);

/**
 * @param {TS.Node} node
 * @returns {node is TS.BinaryExpression}
 */
const isAssignment = (node) => ts.isBinaryExpression(node) && node.operatorToken.kind === ts.SyntaxKind.EqualsToken;

/**
 * The names in `a.b["c"]`, or none if it is another kind of expression.
 * @param {TS.Node} node
 * @returns {string[]}
 */
function pathOf(node) {
  if (ts.isIdentifier(node)) return [node.text];
  if (!ts.isPropertyAccessExpression(node) && !ts.isElementAccessExpression(node)) return [];
  const key = ts.isPropertyAccessExpression(node) ? node.name : node.argumentExpression;
  const isFixed = ts.isPropertyAccessExpression(node) || ts.isStringLiteralLike(key);
  const before = isFixed ? pathOf(node.expression) : [];
  return before.length ? [...before, /** @type {TS.Identifier} */ (key).text] : [];
}

/**
 * The name of the module that a node imports, requires or exports from.
 * @param {TS.Node} node
 */
function specifierOf(node) {
  let found;
  if (ts.isImportDeclaration(node) || ts.isExportDeclaration(node)) found = node.moduleSpecifier;
  else if (ts.isExternalModuleReference(node)) found = node.expression;
  else if (ts.isCallExpression(node)) {
    const isRequire = ts.isIdentifier(node.expression) && node.expression.text === "require";
    if (isRequire || node.expression.kind === ts.SyntaxKind.ImportKeyword) found = node.arguments[0];
  }
  return found && ts.isStringLiteralLike(found) ? found : undefined;
}

/**
 * The identifiers that a name or a pattern declares.
 * @param {TS.BindingName} name
 * @returns {TS.Identifier[]}
 */
function declaredBy(name) {
  if (ts.isIdentifier(name)) return [name];
  return [...name.elements].flatMap((element) => (ts.isBindingElement(element) ? declaredBy(element.name) : []));
}

/**
 * Whether an identifier reads a variable.
 * @param {TS.Identifier} node
 */
function isReference(node) {
  const parent = /** @type {TS.Node & { name?: TS.Node, propertyName?: TS.Node }} */ (node.parent);
  return ts.isShorthandPropertyAssignment(parent) || (parent.name !== node && parent.propertyName !== node);
}

module.exports = {
  walk,
  contains,
  isNotFunction,
  hasModifier,
  unwrap,
  isFunction,
  isAssignment,
  pathOf,
  specifierOf,
  declaredBy,
  isReference,
};
