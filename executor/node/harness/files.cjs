// Gives a tool its file arguments and its data files.
"use strict";

const fs = require("node:fs");
const { basename, dirname } = require("node:path");
const { TOOL_DIR, job, ValueError } = require("./job.cjs");
const media = require("./media.cjs");

/** @typedef {import("./types").FileObject} FileObject */

const WORKING_DIR = "/tmp";
const MEMBERS = /** @type {const} */ (["name", "media_type", "size", "digest"]);

/**
 * By path. A Blob reads from the disk as it is used, so a large file is not the tool's memory.
 * @type {Map<string, Blob>}
 */
const opened = new Map();
/**
 * The stored file that each File argument stands for.
 * @type {WeakMap<object, FileObject>}
 */
const origins = new WeakMap();

async function openStored() {
  for (const { path } of job.request.files ?? []) opened.set(path, await fs.openAsBlob(path));
}

/** @param {any} value */
function storedFile(value) {
  if (value.digest === undefined) return undefined;
  const file = job.request.files?.find((file) => MEMBERS.every((member) => file[member] === value[member]));
  if (!file) throw new ValueError("is not a file: give the object from an upload or an earlier result, unchanged");
  return file;
}

/** @param {any} value is a string, a file object, or an inline file */
function bytesOf(value) {
  const stored = storedFile(value);
  if (stored) return fs.readFileSync(stored.path);
  const text = typeof value === "string" ? value : value.text;
  if (typeof text === "string") return Buffer.from(text);
  if (typeof value.base64 !== "string") {
    throw new ValueError('is not a file: give a string, or an object with "base64" or "text" and an optional "name"');
  }
  // Buffer would skip what it cannot read.
  const base64 = value.base64.replace(/\s+/g, "");
  if (base64.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(base64)) {
    throw new ValueError("is not a file: its base64 cannot be read");
  }
  return Buffer.from(base64, "base64");
}

/** @param {unknown} value */
function arrayBufferOf(value) {
  const bytes = bytesOf(value);
  // A small Buffer is a part of one that others share.
  return bytes.length === bytes.buffer.byteLength ? bytes.buffer : new Uint8Array(bytes).buffer;
}

/** @param {any} value */
function fileOf(value) {
  const stored = storedFile(value);
  if (!stored) {
    const name = basename(value.name ?? "") || "file";
    return new File([bytesOf(value)], name, { type: media.ofName(name) });
  }
  const file = new File([opened.get(stored.path) ?? ""], basename(stored.path), { type: stored.media_type });
  origins.set(file, value);
  return file;
}

/**
 * Lets a tool open its data by paths from the working folder too.
 * @param {string[]} names
 */
function linkData(names) {
  for (const name of names) {
    fs.mkdirSync(dirname(`${WORKING_DIR}/${name}`), { recursive: true });
    fs.symlinkSync(`${TOOL_DIR}/${name}`, `${WORKING_DIR}/${name}`);
  }
}

module.exports = { arrayBufferOf, bytesOf, fileOf, linkData, openStored, origins };
