// Writes the JavaScript that Node.js runs.
"use strict";

/** @import * as TS from "typescript" */
/** @import { Binding } from "./bindings.cjs" */
/** @import { Project, Unit } from "./project.cjs" */
const path = require("node:path");
const { ts } = require("./typescript.cjs");
const { applyEdits, mapEdits } = require("./edits.cjs");
const { findExports } = require("./exports.cjs");
const { commonJSNames, exportHints, importEdits, jsonModule } = require("./imports.cjs");
const { contains, isNotFunction } = require("./nodes.cjs");
const { decoratorOptions, OPTIONS } = require("./program.cjs");
const { parse } = require("./project.cjs");

/**
 * Removes a source's types, and rewrites its imports and exports if it runs as CommonJS.
 * @param {Unit} unit
 * @param {Project} project
 */
function transpile(unit, project) {
  let [text, map] = ["", ""];
  if (unit.esm) {
    // Only the whole program knows which of the names that a module passes on are types.
    project.program.emit(unit.file, (name, written) => {
      if (name.endsWith(".map")) map = written;
      else text = written;
    });
  } else {
    const compilerOptions = {
      ...OPTIONS,
      ...decoratorOptions([...project.files.values()]),
      module: ts.ModuleKind.Node16,
      moduleResolution: ts.ModuleResolutionKind.Node16,
      moduleDetection: ts.ModuleDetectionKind.Legacy,
    };
    const fileName = unit.name.endsWith("js") ? "tool.cjs" : "tool.cts";
    const output = ts.transpileModule(unit.file.text, { compilerOptions, fileName });
    [text, map] = [output.outputText, output.sourceMapText ?? ""];
  }
  const file = parse("output.js", text.replace(/\/\/# sourceMappingURL=.*\s*$/, ""));
  return { file, mappings: /** @type {string} */ (JSON.parse(map).mappings) };
}

/**
 * The code that lets the harness reach the bindings.
 * @param {Unit} unit
 * @param {string} output
 * @param {Binding[]} bindings
 */
function registration(unit, output, bindings) {
  const self = unit.esm ? "__qilbee_self" : "module.exports";
  const entries = bindings.map(({ name, local, key }) => {
    // In CommonJS that was written as an ES module, an exported variable is only a property.
    const isVariable = local && (unit.esm || unit.plain || typeof key !== "string");
    const value = isVariable ? local : key === null ? self : `${self}[${JSON.stringify(key)}]`;
    return `[${JSON.stringify(name)}]: () => ${value}`;
  });
  const own = JSON.stringify(`./${encodeURIComponent(path.basename(output))}`);
  const table = `globalThis[globalThis.Symbol.for("qilbee.bindings")] = { __proto__: null, ${entries.join(", ")} };`;
  return unit.esm ? `;import * as ${self} from ${own}; ${table}` : `;${table}`;
}

/**
 * Where a script that may return early must register its bindings: after any "use strict".
 * @param {TS.SourceFile} file
 */
function beforeReturn(file) {
  if (!contains(file, ts.isReturnStatement, isNotFunction)) return undefined;
  return file.statements.find((s) => !ts.isExpressionStatement(s) || !ts.isStringLiteral(s.expression))?.getStart();
}

/**
 * @param {Project} project
 * @param {Unit} main
 * @param {Binding[]} bindings
 */
function emit(project, main, bindings) {
  /** @type {Record<string, string>} */
  const files = {};
  /** @type {Record<string, object>} */
  const maps = {};
  for (const unit of project.modules.values()) {
    const output = project.outputName(unit.name);
    const { file, mappings } = unit.plain ? { file: unit.file, mappings: undefined } : transpile(unit, project);
    const { edits, json } = importEdits(file, unit, project);
    for (const name of json) files[project.outputName(name)] = jsonModule(name, project.sources.get(name) ?? "");
    if (file.text.startsWith("#!")) edits.push({ start: 0, end: 2, text: "//" });

    let footer = unit.esm ? "" : exportHints(findExports(unit.file).flatMap(({ key }) => key ?? []));
    if (unit === main) {
      const [text, start] = [registration(unit, output, bindings), beforeReturn(file)];
      if (start === undefined) footer += text;
      else edits.push({ start, end: start, text });
    }
    const header = unit.esm && !unit.name.endsWith(".mjs") ? commonJSNames(file) : "";
    // The header has a line of its own only where a line is not the author's anyway.
    if (header) edits.unshift({ start: 0, end: 0, text: unit.plain ? header : `${header}\n` });
    edits.sort((a, b) => a.start - b.start);
    files[output] = `${applyEdits(file.text, edits)}\n${footer}\n`;
    maps[output] = {
      version: 3,
      sources: [path.basename(unit.name)],
      names: [],
      mappings: mappings === undefined ? mapEdits(file.text, edits) : (header ? ";" : "") + mappings,
    };
  }
  return { files, maps };
}

module.exports = { emit };
