// Finds what a file exports, in either kind of module.
"use strict";

/** @import * as TS from "typescript" */
const { ts } = require("./typescript.cjs");
const { exportedKey } = require("./format.cjs");
const { declaredBy, hasModifier, isAssignment, isNotFunction, unwrap, walk } = require("./nodes.cjs");

/**
 * @typedef {object} Export
 * @property {string | null} key Its name, or null for the whole of module.exports.
 * @property {TS.Node} value An identifier, another expression, or a declaration with no name.
 * @property {TS.Node} site What a comment about it would be before.
 */

/**
 * @param {TS.Expression} expression
 * @param {TS.Node} site
 * @returns {Export[]}
 */
function wholeExports(expression, site) {
  const value = unwrap(expression);
  if (!ts.isObjectLiteralExpression(value)) return [{ key: null, value, site }];
  const members = value.properties.flatMap((member) => {
    const name = member.name;
    if (!name || !(ts.isIdentifier(name) || ts.isStringLiteral(name))) return [];
    const own = ts.isShorthandPropertyAssignment(member) ? name : member;
    return [{ key: name.text, value: ts.isPropertyAssignment(member) ? member.initializer : own, site: member }];
  });
  // An object with such a method is a framework's tool, and not a list of exports.
  return members.some(({ key }) => key === "execute") && members.some(({ key }) => key === "description")
    ? [{ key: null, value, site }]
    : members;
}

/**
 * The names that a statement declares, if they are values when it runs.
 * @param {TS.Statement} statement
 * @returns {{ name?: TS.Identifier, declaration: TS.Node }[]}
 */
function declarations(statement) {
  if (hasModifier(statement, ts.SyntaxKind.DeclareKeyword)) return [];
  if (ts.isVariableStatement(statement)) {
    const list = statement.declarationList.declarations;
    return list.flatMap(({ name }) => declaredBy(name)).map((name) => ({ name, declaration: name.parent }));
  }
  const isValue =
    (ts.isFunctionDeclaration(statement) && statement.body) ||
    ts.isClassDeclaration(statement) ||
    ts.isEnumDeclaration(statement);
  return isValue ? [{ name: /** @type {TS.ClassDeclaration} */ (statement).name, declaration: statement }] : [];
}

/**
 * @param {TS.Statement} site
 * @returns {Export[]}
 */
function exportsOf(site) {
  if (ts.isExportAssignment(site)) {
    if (site.isExportEquals) return wholeExports(site.expression, site);
    return [{ key: "default", value: site.expression, site }];
  }
  if (ts.isExportDeclaration(site)) {
    const clause = site.exportClause;
    if (site.isTypeOnly || !clause || !ts.isNamedExports(clause)) return [];
    const values = clause.elements.filter((element) => !element.isTypeOnly);
    return values.map((element) => {
      const value = site.moduleSpecifier ? element : (element.propertyName ?? element.name);
      return { key: element.name.text, value, site };
    });
  }
  if (hasModifier(site, ts.SyntaxKind.ExportKeyword)) {
    const isDefault = hasModifier(site, ts.SyntaxKind.DefaultKeyword);
    return declarations(site).map(({ name }) => ({
      key: isDefault || !name ? "default" : name.text,
      value: name ?? site,
      site,
    }));
  }
  return [...walk(site, isNotFunction)].filter(isAssignment).flatMap((assignment) => {
    const key = exportedKey(assignment);
    let value = assignment.right;
    while (isAssignment(value)) value = value.right;
    if (key === undefined || key === "__esModule" || ts.isVoidExpression(value)) return [];
    return key === null ? wholeExports(value, site) : [{ key, value, site }];
  });
}

/** @param {TS.SourceFile} file */
const findExports = (file) => file.statements.flatMap(exportsOf);

module.exports = { declarations, findExports };
