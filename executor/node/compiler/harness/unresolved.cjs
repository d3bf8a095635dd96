// Finds an import that a type needs and that is missing. The checker takes such a type for `any`.
"use strict";

/** @import * as TS from "typescript" */
/** @import { Project } from "./project.cjs" */
const { isBuiltin } = require("node:module");
const { ts } = require("./typescript.cjs");
const { isReference, specifierOf, walk } = require("./nodes.cjs");
const { ROOT } = require("./program.cjs");

const NO_PATHS = "paths in tsconfig.json are not read, so import a file of your own by a relative path";

/**
 * An input holds no function, so the types of one do not matter.
 * @param {TS.Node} node
 */
const mayHoldData = (node) =>
  ts.isFunctionLike(node)
    ? ts.isIndexSignatureDeclaration(node) || ts.isConstructorDeclaration(node)
    : !ts.isBlock(node) && !ts.isSourceFile(node) && !ts.isModuleDeclaration(node);

/**
 * A decorator or a member's default is a value that no type is written with.
 * @param {TS.Node} node
 */
function isValueOnly(node) {
  const { parent } = node;
  const isMember = !!parent && (ts.isPropertyDeclaration(parent) || ts.isParameter(parent) || ts.isEnumMember(parent));
  return ts.isDecorator(node) || (isMember && parent.initializer === node);
}

/**
 * The name of the module from which a declaration imports or exports.
 * @param {TS.Node} declaration
 */
function originOf(declaration) {
  const holder = ts.findAncestor(declaration, (node) => ts.isStatement(node) || ts.isJSDocImportTag(node));
  if (!holder) return undefined;
  if (!ts.isJSDocImportTag(holder)) return [...walk(holder)].map(specifierOf).find(Boolean);
  return ts.isStringLiteralLike(holder.moduleSpecifier) ? holder.moduleSpecifier : undefined;
}

/**
 * Yields the name of the module at which each unresolved import ends, among all that some types refer to.
 * @param {TS.Node[]} roots
 * @param {TS.TypeChecker} checker
 */
function* unresolvedImports(roots, checker) {
  const pending = new Set(roots);
  /** @type {Set<TS.Symbol>} */
  const seen = new Set();
  for (const root of pending) {
    for (const node of walk(root, (each) => mayHoldData(each) && !isValueOnly(each))) {
      if (isValueOnly(node)) continue;
      const literal = ts.isImportTypeNode(node) && ts.isLiteralTypeNode(node.argument) && node.argument.literal;
      if (literal && ts.isStringLiteralLike(literal) && !checker.getSymbolAtLocation(literal)) yield literal;
      let symbol = ts.isIdentifier(node) && isReference(node) ? checker.getSymbolAtLocation(node) : undefined;
      while (symbol && !seen.has(symbol)) {
        seen.add(symbol);
        const own = symbol.declarations?.filter((each) => each.getSourceFile().fileName.startsWith(`${ROOT}/`)) ?? [];
        if (!(symbol.flags & ts.SymbolFlags.Alias)) {
          for (const declaration of own) pending.add(declaration);
          break;
        }
        symbol = checker.getImmediateAliasedSymbol(symbol);
        const origin = own.length && (!symbol || checker.isUnknownSymbol(symbol)) && originOf(own[0]);
        if (origin) yield origin;
      }
    }
  }
}

/** @param {string} module */
function remedy(module) {
  if (module.startsWith(".")) return "put that file beside the tool, or below it";
  if (/^(@\/|[~#$/])/.test(module)) return NO_PATHS;
  const name = module.split("/", module.startsWith("@") ? 2 : 1).join("/");
  const types = `@types/${name.replace("@", "").replace("/", "__")}`;
  return (
    `a package that is imported only for its types must be stated, as with --with ${name}, ` +
    `or --with ${types} if it has no types of its own. If it is no package: ${NO_PATHS}`
  );
}

/**
 * Says which import some types lack, and what to do. It returns "" if they lack none.
 * @param {TS.Node[]} roots
 * @param {Project} project
 */
function missingImport(roots, project) {
  for (const specifier of unresolvedImports(roots, project.checker)) {
    const [module, importer] = [specifier.text, specifier.getSourceFile().fileName.slice(ROOT.length + 1)];
    // These are there, but the checker is not given their types.
    if (isBuiltin(module) || module === "qilbee" || project.resolve(module, importer)?.endsWith(".json")) continue;
    const named = `${importer} imports from ${JSON.stringify(module.slice(0, 200).toWellFormed())}`;
    return project.checker.getSymbolAtLocation(specifier)
      ? `${named}, where it is not found: check its name, and what that module imports`
      : `${named}, which is not found: ${remedy(module.slice(0, 200).toWellFormed())}`;
  }
  return "";
}

module.exports = { missingImport };
