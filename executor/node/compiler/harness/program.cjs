// Makes the compiler's view of a tool, with no more declarations than its types need.
"use strict";

/** @import * as TS from "typescript" */
/** @import { Project } from "./project.cjs" */
const fs = require("node:fs");
const { isBuiltin } = require("node:module");
const { ts, FOLDER } = require("./typescript.cjs");
const { contains, specifierOf, walk } = require("./nodes.cjs");

/** Where the sources seem to be. It is below the packages, so that the compiler finds those. */
const ROOT = "/packages/.tool";

/** The standard types that a schema can show. */
const LIBRARIES = [
  ...[
    "es5",
    "es2015.collection",
    "es2015.generator",
    "es2015.iterable",
    "es2015.symbol",
    "es2018.asyncgenerator",
    "es2018.asynciterable",
  ].map((name) => `${FOLDER}/lib.${name}.d.ts`),
  `${__dirname}/node.d.ts`,
];

/** @type {TS.CompilerOptions} */
const OPTIONS = {
  target: ts.ScriptTarget.ES2022,
  module: ts.ModuleKind.Preserve,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  newLine: ts.NewLineKind.LineFeed,
  strictNullChecks: true,
  esModuleInterop: true,
  preserveConstEnums: true,
  allowJs: true,
  sourceMap: true,
  noCheck: true,
  noLib: true,
  types: [],
  outDir: "/out",
};

/** @type {Omit<TS.CompilerHost, "getSourceFile">} */
const HOST = {
  fileExists: (path) => ts.sys.fileExists(path),
  readFile: (path) => ts.sys.readFile(path),
  writeFile: () => {},
  getDefaultLibFileName: () => "",
  getCurrentDirectory: () => ROOT,
  getCanonicalFileName: (path) => path,
  useCaseSensitiveFileNames: () => true,
  getNewLine: () => "\n",
};

/** @type {Map<string, TS.SourceFile>} */
const parsedLibraries = new Map();

/**
 * @param {TS.Node} node
 * @returns {string | undefined} The package that it imports.
 */
function packageOf(node) {
  const name = specifierOf(node)?.text;
  return name && !name.startsWith(".") && !isBuiltin(name) && name !== "qilbee" ? name : undefined;
}

/** @param {TS.Node} node */
const isNotBody = (node) => !ts.isBlock(node) || !ts.isFunctionLike(node.parent);

/**
 * Whether a signature or an export may depend on a package's declarations, which can take seconds to read.
 * @param {TS.SourceFile} file
 */
function usesPackageTypes(file) {
  if (/\{[^}\n]*\b(import\(|typeof )|@import\b/.test(file.text) && file.fileName.endsWith("js")) return true;
  const imports = file.statements.filter((statement) => contains(statement, (node) => !!packageOf(node), isNotBody));
  if (imports.some(ts.isExportDeclaration)) return true;
  const names = new Set(imports.flatMap((node) => [...walk(node)].filter(ts.isIdentifier).map((name) => name.text)));
  if (file.fileName.endsWith("js")) {
    const written = file.text.match(/@\w+\s*\{.*\}/g)?.join() ?? "";
    return written.split(/[^\w$]+/).some((word) => names.has(word));
  }
  /** @param {TS.Node} node */
  const depends = (node) =>
    ts.isImportTypeNode(node) ||
    ts.isTypeQueryNode(node) ||
    ((ts.isTypeNode(node) || ts.isExportSpecifier(node)) &&
      contains(node, (name) => ts.isIdentifier(name) && names.has(name.text)));
  return contains(file, depends, (node) => isNotBody(node) && !ts.isImportDeclaration(node));
}

/** @param {string} path */
function readDeclarations(path) {
  const isLibrary = LIBRARIES.includes(path);
  const jsDocParsingMode = isLibrary ? ts.JSDocParsingMode.ParseNone : ts.JSDocParsingMode.ParseAll;
  const options = { languageVersion: ts.ScriptTarget.ESNext, jsDocParsingMode };
  const text = parsedLibraries.has(path) ? undefined : ts.sys.readFile(path);
  const file = text === undefined ? parsedLibraries.get(path) : ts.createSourceFile(path, text, options);
  if (file && isLibrary) parsedLibraries.set(path, file);
  return file;
}

/** @param {Project} project */
function createProgram(project) {
  const files = new Map([...project.files.values()].map((file) => [file.fileName, file]));
  const readsPackages = fs.existsSync("/packages/node_modules") && [...files.values()].some(usesPackageTypes);
  const cache = ts.createModuleResolutionCache(ROOT, (name) => name, OPTIONS);
  /**
   * @param {string} specifier
   * @param {string} importer
   * @returns {TS.ResolvedModuleWithFailedLookupLocations}
   */
  function resolve(specifier, importer) {
    const name = files.has(importer) && project.resolve(specifier, importer.slice(ROOT.length + 1));
    if (name && project.files.has(name)) {
      const extension = /(\.d)?\.\w+$/.exec(name)?.[0] ?? "";
      return { resolvedModule: { resolvedFileName: `${ROOT}/${name}`, extension } };
    }
    const found = readsPackages ? ts.resolveModuleName(specifier, importer, OPTIONS, ts.sys, cache) : undefined;
    return found?.resolvedModule?.extension.endsWith("ts") ? found : { resolvedModule: undefined };
  }
  /** @type {TS.CompilerHost} */
  const host = {
    ...HOST,
    getSourceFile: (path) => files.get(path) ?? readDeclarations(path),
    resolveModuleNameLiterals: (literals, importer) => literals.map(({ text }) => resolve(text, importer)),
    // Such a reference is nearly always to all of Node's types, of which node.d.ts has what matters.
    resolveTypeReferenceDirectiveReferences: (names) =>
      names.map(() => ({ resolvedTypeReferenceDirective: undefined })),
  };
  const options = { ...OPTIONS, ...decoratorOptions([...files.values()]) };
  return ts.createProgram([...LIBRARIES, ...files.keys()], options, host);
}

/**
 * Finds a file's errors of syntax, in order, and reads no other file.
 * @param {TS.SourceFile} file
 */
function syntaxErrors(file) {
  /** @type {TS.CompilerHost} */
  const host = { ...HOST, getSourceFile: () => file, resolveModuleNames: (names) => names.map(() => undefined) };
  const program = ts.createProgram([file.fileName], { ...OPTIONS, noResolve: true }, host);
  return [...program.getSyntacticDiagnostics(file)].sort((a, b) => a.start - b.start);
}

/**
 * Decorators are the standard ones, unless the sources are written for TypeScript's earlier kind.
 * @param {TS.SourceFile[]} files
 * @returns {TS.CompilerOptions}
 */
function decoratorOptions(files) {
  /** @param {TS.Node} node */
  const isOlder = (node) =>
    (ts.isDecorator(node) && ts.isParameter(node.parent)) ||
    (ts.isParameter(node) && !!node.type && /^(Typed)?PropertyDescriptor\b/.test(node.type.getText())) ||
    specifierOf(node)?.text === "reflect-metadata";
  const older = files.some((file) => file.text.includes("@")) && files.some((file) => contains(file, isOlder));
  return older ? { experimentalDecorators: true, useDefineForClassFields: false } : {};
}

/** @param {TS.Node} node */
const isStandard = (node) => LIBRARIES.includes(node.getSourceFile().fileName);

module.exports = { createProgram, decoratorOptions, isStandard, syntaxErrors, OPTIONS, ROOT };
