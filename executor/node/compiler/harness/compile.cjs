// Turns a request into a compiler.Tool.
"use strict";

const { describeBinding } = require("./describe.cjs");
const { emit } = require("./emit.cjs");
const { findBindings } = require("./bindings.cjs");
const { Project } = require("./project.cjs");
const { checkSyntax, Refusal } = require("./syntax.cjs");

/** @param {{ main: string, sources: Record<string, string> }} request */
function compile(request) {
  const project = new Project(request.sources);
  const main = project.modules.get(request.main);
  if (!main) throw new Refusal(`${request.main} must end in .ts, .mts, .cts, .js, .mjs or .cjs`);
  for (const unit of project.modules.values()) checkSyntax(unit);
  const bindings = findBindings(main, project);
  return {
    ...emit(project, main, bindings),
    main: project.outputName(main.name),
    bindings: bindings.map((binding) => describeBinding(binding, project)),
  };
}

module.exports = { compile };
