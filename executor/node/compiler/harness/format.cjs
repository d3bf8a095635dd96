// Tells an ES module from a CommonJS one.
"use strict";

/** @import * as TS from "typescript" */
const { ts } = require("./typescript.cjs");
const { contains, hasModifier, isAssignment, isNotFunction, pathOf } = require("./nodes.cjs");

/**
 * What an assignment to `module.exports` or `exports` sets: a key, or null for the whole. Otherwise undefined.
 * @param {TS.Node} node
 */
function exportedKey(node) {
  if (!isAssignment(node)) return undefined;
  const path = pathOf(node.left);
  if (path[0] === "exports") return path.length === 2 ? path[1] : undefined;
  if (path[0] !== "module" || path[1] !== "exports" || path.length > 3) return undefined;
  return path[2] ?? null;
}

/** @param {TS.Node} node */
const isExportEquals = (node) => ts.isExportAssignment(node) && !!node.isExportEquals;

/** @param {TS.Statement} statement */
function isExport(statement) {
  if (ts.isExportAssignment(statement)) return !statement.isExportEquals;
  return ts.isExportDeclaration(statement) || hasModifier(statement, ts.SyntaxKind.ExportKeyword);
}

/** @param {TS.Statement} statement */
function exportsValue(statement) {
  if (ts.isInterfaceDeclaration(statement) || ts.isTypeAliasDeclaration(statement)) return false;
  if (!ts.isExportDeclaration(statement)) return isExport(statement);
  const clause = statement.exportClause;
  return !statement.isTypeOnly && !(clause && ts.isNamedExports(clause) && !clause.elements.length);
}

/** @param {TS.Node} node */
const awaits = (node) => ts.isAwaitExpression(node) || (ts.isForOfStatement(node) && !!node.awaitModifier);

/** @param {TS.Node} node */
const isImportMeta = (node) => ts.isMetaProperty(node) && node.keywordToken === ts.SyntaxKind.ImportKeyword;

/** @param {TS.SourceFile} file */
const hasModuleSyntax = (file) => file.statements.some((s) => ts.isImportDeclaration(s) || isExport(s));

/** @param {TS.SourceFile} file */
function isESModule(file) {
  if (/\.[cm][jt]s$/.test(file.fileName)) return /\.m[jt]s$/.test(file.fileName);
  if (file.statements.some(exportsValue)) return true;
  if (contains(file, awaits, isNotFunction) || contains(file, isImportMeta)) return true;
  const exportsAsCommonJS = contains(file, (n) => isExportEquals(n) || exportedKey(n) !== undefined, isNotFunction);
  return hasModuleSyntax(file) && !exportsAsCommonJS;
}

module.exports = { exportedKey, hasModuleSyntax, isESModule, isExportEquals };
