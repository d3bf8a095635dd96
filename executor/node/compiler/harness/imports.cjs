// Makes a tool's modules find each other, whichever kind each is.
"use strict";

/** @import * as TS from "typescript" */
/** @import { Edit } from "./edits.cjs" */
/** @import { Project, Unit } from "./project.cjs" */
const path = require("node:path");
const { ts } = require("./typescript.cjs");
const { declaredBy, isReference, specifierOf, walk } = require("./nodes.cjs");

/** What an ES module gets in place of each of the names that CommonJS has. */
const COMMONJS = {
  require: 'globalThis.process.getBuiltinModule("module").createRequire(import.meta.url)',
  module: "{ exports: {} }",
  __filename: "import.meta.filename",
  __dirname: "import.meta.dirname",
};

/**
 * Points the imports of sources at their JavaScript. It also lists the JSON files that need a jsonModule.
 * @param {TS.SourceFile} file
 * @param {Unit} unit
 * @param {Project} project
 */
function importEdits(file, unit, project) {
  /** @type {Edit[]} */
  const edits = [];
  const json = [];
  for (const node of walk(file)) {
    const specifier = specifierOf(node);
    const target = specifier && project.resolve(specifier.text, unit.name);
    if (!target) continue;
    const isRequire = ts.isCallExpression(node) && ts.isIdentifier(node.expression);
    const isJSON = target.endsWith(".json");
    if (isJSON ? isRequire : !project.modules.has(target)) continue;
    const relative = `./${path.relative(`/${path.dirname(unit.name)}`, `/${project.outputName(target)}`)}`;
    const text = JSON.stringify(isRequire ? relative : relative.replace(/[%#?]/g, encodeURIComponent));
    edits.push({ start: specifier.getStart(), end: specifier.end, text });
    if (!isJSON) continue;
    json.push(target);
    const declaration = /** @type {TS.ImportDeclaration} */ (node);
    const attributes = ts.isCallExpression(node) ? node.arguments[1] : declaration.attributes;
    if (attributes) {
      edits.push({ start: attributes.getStart(), end: attributes.end, text: attributes.getText().replace(/./g, " ") });
    }
  }
  return { edits, json };
}

/**
 * Code that does nothing, but shows Node.js which names an ES module may import from a CommonJS one.
 * @param {string[]} names
 */
function exportHints(names) {
  const hints = names.filter((name) => name !== "default").map((name) => `exports[${JSON.stringify(name)}] = 0;`);
  return hints.length ? `;if (0) { ${hints.join(" ")} }` : "";
}

/**
 * A module through which a JSON file can be imported with no attribute, and its members by name.
 * @param {string} name
 * @param {string} text
 */
function jsonModule(name, text) {
  let keys = /** @type {string[]} */ ([]);
  try {
    keys = Object.keys(JSON.parse(text.replace(/^\uFEFF/, ""))).filter((key) => /^[A-Za-z_$][\w$]*$/.test(key));
  } catch {
    // Loading it will say what is wrong.
  }
  return `module.exports = require(${JSON.stringify(`./${path.basename(name)}`)})${exportHints(keys)}\n`;
}

/**
 * Declares the names of CommonJS that an ES module uses and does not declare.
 * @param {TS.SourceFile} file
 */
function commonJSNames(file) {
  const used = [...walk(file)].filter(ts.isIdentifier).filter(isReference);
  /** @type {Set<string | undefined>} */
  const missing = new Set(used.map((name) => name.text));
  for (const node of walk(file, (parent) => !ts.isFunctionLike(parent) && !ts.isBlock(parent))) {
    if (ts.isVariableDeclaration(node)) for (const name of declaredBy(node.name)) missing.delete(name.text);
    const isImport = ts.isImportClause(node) || ts.isImportSpecifier(node) || ts.isNamespaceImport(node);
    if (isImport || ts.isFunctionDeclaration(node)) missing.delete(node.name?.text);
  }
  const needed = Object.entries(COMMONJS).filter(([name]) => missing.has(name));
  return needed.map(([name, value]) => `var ${name} = ${value}; `).join("");
}

module.exports = { commonJSNames, exportHints, importEdits, jsonModule };
