// Reads default values, without running anything.
"use strict";

/** @import * as TS from "typescript" */
const { ts } = require("./typescript.cjs");
const { tagComment } = require("./comments.cjs");
const { unwrap } = require("./nodes.cjs");

/**
 * The JSON that an expression is, or undefined if it is not a plain value.
 * @param {TS.Node} written
 * @param {TS.TypeChecker} [checker] It knows constants, and the members of enums.
 * @returns {unknown}
 */
function literal(written, checker) {
  const node = unwrap(written);
  if (ts.isStringLiteralLike(node)) return node.text;
  if (ts.isArrayLiteralExpression(node)) {
    const items = node.elements.map((item) => literal(item, checker));
    return items.includes(undefined) ? undefined : items;
  }
  if (ts.isObjectLiteralExpression(node)) {
    const entries = node.properties.map((member) =>
      ts.isPropertyAssignment(member) && !ts.isComputedPropertyName(member.name)
        ? [member.name.text, literal(member.initializer, checker)]
        : ["", undefined],
    );
    return entries.some(([, value]) => value === undefined) ? undefined : Object.fromEntries(entries);
  }
  if (ts.isIdentifier(node) || ts.isPropertyAccessExpression(node)) {
    const type = checker?.getTypeAtLocation(node);
    return type?.isStringLiteral() || type?.isNumberLiteral() ? type.value : undefined;
  }
  if (ts.isPrefixUnaryExpression(node) && node.operator === ts.SyntaxKind.MinusToken) {
    const value = literal(node.operand, checker);
    return typeof value === "number" ? -value : undefined;
  }
  if (ts.isBigIntLiteral(node)) return parsed(node.text.slice(0, -1));
  return parsed(ts.isNumericLiteral(node) ? node.text : node.getText());
}

/**
 * A default is better left out of a schema than shown rounded.
 * @param {string} _key
 * @param {unknown} value
 */
function exact(_key, value) {
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) throw new RangeError("inexact");
  return value;
}

/** @param {string} text */
function parsed(text) {
  try {
    return JSON.parse(text.replace(/^'([^'"\\]*)'$/, '"$1"'), exact);
  } catch {
    return undefined;
  }
}

/**
 * The default that JSDoc states, as `[name=value]` or with the tag "default".
 * @param {TS.Node} node
 * @returns {unknown}
 */
function documentedDefault(node) {
  if (ts.isJSDocPropertyLikeTag(node)) {
    const rest = node.getSourceFile().text.slice(node.name.end, node.end);
    return node.isBracketed ? parsed(/^\s*=\s*(.*?)\s*\](\s|\*|$)/.exec(rest)?.[1] ?? "") : undefined;
  }
  const tag = ts.getJSDocTags(node).find(({ tagName }) => ["default", "defaultValue"].includes(tagName.text));
  return tag && parsed(tagComment(tag).replaceAll("`", ""));
}

module.exports = { documentedDefault, literal };
