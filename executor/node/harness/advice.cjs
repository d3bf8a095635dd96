// Says what to do about an error that comes of running as a tool.
"use strict";

const { existsSync, readFileSync } = require("node:fs");
const { basename, isAbsolute, normalize } = require("node:path");
const { TOOL_DIR, job } = require("./job.cjs");

/** No package has such a name. */
const ALIAS = /^(Cannot find (package|module) '(@\/|[~#$])|Package import specifier "#)/;

/** @param {NodeJS.ErrnoException} error */
function aboutAlias({ message }) {
  return ALIAS.test(message) ? "The paths in tsconfig.json are not read: import the file by a relative path." : "";
}

/**
 * A file is data if it is beside the source, or else is relative and named by the source, as opposed to by a caller.
 * @param {NodeJS.ErrnoException} error
 */
function aboutData({ path, syscall }) {
  if (typeof path !== "string" || syscall !== "open") return "";
  const name = normalize(path).replace(new RegExp(`^${TOOL_DIR}/`), "");
  const main = `${TOOL_DIR}/${job.request.main}`;
  const isData = isAbsolute(path)
    ? !isAbsolute(name)
    : path !== "" && existsSync(main) && readFileSync(main, "utf8").includes(basename(path));
  if (!isData) return "";
  return `If ${name} is data that the tool needs, ship it: list it in files = ["${name}"] under [tool.qilbee].`;
}

/**
 * Returns a line to put after the error's own message, or nothing.
 * @param {NodeJS.ErrnoException} error
 */
function adviceOn(error) {
  switch (error.code) {
    case "EROFS":
      return "A tool can write only in /tmp, which is its working folder, and in /dev/shm.";
    case "EMFILE":
      return "The tool has too many files and connections open at once.";
    case "ERR_WORKER_INIT_FAILED":
      return "The tool's profile limits its processes and threads: start fewer, or raise --processes.";
    case "ENOENT":
      return aboutData(error);
    case "MODULE_NOT_FOUND":
    case "ERR_MODULE_NOT_FOUND":
    case "ERR_PACKAGE_IMPORT_NOT_DEFINED":
      return aboutAlias(error);
    default:
      return "";
  }
}

module.exports = { adviceOn };
