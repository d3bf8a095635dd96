// Makes stack traces point at the source as it was written, by paths from the tool's folder.
"use strict";

const { TOOL_DIR } = require("./job.cjs");

/** A place in a compiled file. An ES module's is a URL. */
const PLACE = new RegExp(`(?<![\\w/])(file://)?${TOOL_DIR}/(.+?\\.[cm]js):(\\d+):(\\d+)`, "g");
/** A frame of the harness, or of the parts of Node.js that it calls a tool through. */
const HIDDEN_FRAME =
  /\n +at (.* \(|async )?((file:\/\/)?\/qilbee\/|node:(internal\/(modules|process)\/|diagnostics_channel)).*/g;
/** A compiled file as Node.js names it in a message: by its path, or as it was imported. */
const COMPILED = new RegExp(
  `(?:(?<![\\w/])(?:file://)?${TOOL_DIR}/|(?<=(?:module|from) ')(?=\\.))([^\\n'"]{1,255}?\\.(?:[cm]?[jt]s|json))_*\\.[cm]js\\b`,
  "g",
);
/** A module of the harness, in a "Require stack". */
const HIDDEN_REQUIRER = /\n- \/qilbee\/.*/g;

/** @type {Map<string, import("node:module").SourceMap | undefined>} */
const maps = new Map();

/** @param {string} file */
function mapOf(file) {
  if (!maps.has(file)) {
    const { existsSync, readFileSync } = require("node:fs");
    const { SourceMap } = require("node:module");
    const path = `${TOOL_DIR}/${file}.map`;
    maps.set(file, existsSync(path) ? new SourceMap(JSON.parse(readFileSync(path, "utf8"))) : undefined);
  }
  return maps.get(file);
}

/**
 * @param {string} file
 * @param {number} line
 * @param {number} column
 */
function originalPlace(file, line, column) {
  const entry = mapOf(file)?.findEntry(line - 1, column - 1);
  if (!entry || !("originalSource" in entry) || entry.originalSource === undefined) return `${file}:${line}:${column}`;
  const { basename, dirname, join } = require("node:path");
  return `${join(dirname(file), basename(entry.originalSource))}:${entry.originalLine + 1}:${entry.originalColumn + 1}`;
}

/**
 * Doing this again changes nothing.
 * @param {string} trace
 */
function rewrite(trace) {
  return trace
    .replace(HIDDEN_FRAME, "")
    .replace(PLACE, (_place, isURL, file, line, column) =>
      originalPlace(isURL ? require("node:querystring").unescape(file) : file, Number(line), Number(column)),
    );
}

/** @param {string} message */
function withSourceNames(message) {
  return rewrite(message).replace(HIDDEN_REQUIRER, "").replace(COMPILED, "$1");
}

/** Covers the traces that the tool logs itself. */
function install() {
  // With the usual 10, a package's frames often leave no room for the tool's.
  Error.stackTraceLimit = 30;
  const format = Error.prepareStackTrace;
  if (format) Error.prepareStackTrace = (error, frames) => rewrite(format(error, frames));
}

module.exports = { install, rewrite, withSourceNames };
