// Loaded ahead of npm, to watch all that it fetches. Before 11, npm has no setting that keeps it to the registry, and
// no release fails when an optional package is unreachable or has the wrong hash.
"use strict";

const { writeSync } = require("node:fs");
const { createRequire } = require("node:module");

const requireFromNpm = createRequire(process.argv[1]);
const pacote = requireFromNpm("pacote");
const parseSpec = requireFromNpm("npm-package-arg");
const { manifest, extract } = pacote;

/** The archives that the registry has named, and their packages. @type {Map<string, string>} */
const archives = new Map();

/**
 * Ends npm with a report like its own.
 * @param {unknown} code
 * @param {string | undefined} name
 * @returns {never}
 */
function fail(code, name) {
  writeSync(1, JSON.stringify({ error: { code: String(code), package: name } }));
  process.exit(1);
}

/** @param {any} spec @param {object} options */
pacote.manifest = async (spec, options) => {
  const { registry, name } = parseSpec(spec);
  if (!registry) fail("ENOTREGISTRY", name);
  try {
    const found = await manifest(spec, options);
    archives.set(found._resolved, found.name);
    // Every tool has this module, and a package of its name may be anyone's.
    for (const kind of ["dependencies", "optionalDependencies", "peerDependencies"]) delete found[kind]?.qilbee;
    return found;
  } catch (/** @type {any} */ error) {
    // npm knows whether it can do without a package that does not exist.
    if (!["E404", "ETARGET", "ENOVERSIONS"].includes(error.code)) fail(error.code, name);
    throw error;
  }
};

/** @param {string} spec @param {string} folder @param {{ integrity?: string }} options */
pacote.extract = async (spec, folder, options) => {
  const { registry, name = archives.get(spec) } = parseSpec(spec);
  if (!(registry || archives.has(spec)) || !options.integrity) fail("ENOTREGISTRY", name);
  try {
    return await extract(spec, folder, options);
  } catch (/** @type {any} */ error) {
    fail(error.code, name);
  }
};
