// A tool's sources, parsed, and how they find each other.
"use strict";

/** @import * as TS from "typescript" */
const path = require("node:path");
const { ts } = require("./typescript.cjs");
const { hasModuleSyntax, isESModule } = require("./format.cjs");
const { createProgram, ROOT } = require("./program.cjs");

/**
 * @typedef {object} Unit A source that has code.
 * @property {string} name Its path from the tool's folder.
 * @property {TS.SourceFile} file
 * @property {boolean} esm Whether it runs as an ES module.
 * @property {boolean} plain Whether Node.js can run it as it is written.
 */

const CODE = /\.[cm]?[jt]s$/;
const EXTENSIONS = [".ts", ".js", ".mts", ".mjs", ".cts", ".cjs", ".json", ".d.ts"];

/**
 * @param {string} name
 * @param {string} text
 */
function parse(name, text) {
  /** @type {TS.CreateSourceFileOptions} */
  const options = { languageVersion: ts.ScriptTarget.ESNext };
  if (!/\.d\.[cm]?ts$/.test(name)) {
    // Even a script has a scope of its own, and may await at its top level.
    options.setExternalModuleIndicator = (file) => Object.assign(file, { externalModuleIndicator: true });
  }
  return ts.createSourceFile(`${ROOT}/${name}`, text.replace(/^\uFEFF/, ""), options, true);
}

class Project {
  /** @type {TS.Program | undefined} */
  #program;
  /** @type {Set<string>} The paths of the sources, and of their folders. */
  #taken = new Set();

  /** @param {Record<string, string>} sources */
  constructor(sources) {
    this.sources = new Map(Object.entries(sources));
    /** @type {Map<string, TS.SourceFile>} */
    this.files = new Map();
    /** @type {Map<string, Unit>} */
    this.modules = new Map();
    for (const [name, text] of this.sources) {
      for (let at = name; !this.#taken.has(at); at = path.dirname(at)) this.#taken.add(at);
      if (!CODE.test(name)) continue;
      const file = parse(name, text);
      this.files.set(name, file);
      if (file.isDeclarationFile) continue;
      const esm = isESModule(file);
      this.modules.set(name, { name, file, esm, plain: name.endsWith("js") && (esm || !hasModuleSyntax(file)) });
    }
  }

  /** It is made on first use, since plain JavaScript needs none. */
  get program() {
    this.#program ??= createProgram(this);
    return this.#program;
  }

  get checker() {
    return this.program.getTypeChecker();
  }

  /**
   * Finds the source that a relative import means.
   * @param {string} specifier
   * @param {string} importer
   */
  resolve(specifier, importer) {
    if (!/^\.\.?(\/|$)/.test(specifier)) return undefined;
    const base = path.join(path.dirname(importer), specifier);
    const candidates = [
      base,
      base.replace(/\.([cm]?)js$/, ".$1ts"),
      base.replace(/\.([cm]?)js$/, ".d.$1ts"),
      ...EXTENSIONS.map((extension) => base + extension),
      ...EXTENSIONS.map((extension) => path.join(base, `index${extension}`)),
    ];
    return candidates.find((name) => this.sources.has(name));
  }

  /**
   * The name of the JavaScript made from a source. No source or folder has it, nor the name of its map.
   * @param {string} name
   */
  outputName(name) {
    const extension = this.modules.get(name)?.esm ? ".mjs" : ".cjs";
    let output = name + extension;
    while (this.#taken.has(output) || this.#taken.has(`${output}.map`)) {
      output = `${output.slice(0, -extension.length)}_${extension}`;
    }
    return output;
  }
}

module.exports = { Project, parse };
