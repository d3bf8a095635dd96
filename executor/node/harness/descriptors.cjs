// Reads and writes the job's pipes, and returns only when that is done.
"use strict";

const { readSync, writeSync } = require("node:fs");

const LOGS = 2;
const RESULT = 3;

/**
 * Another process that shares a pipe may have made it non-blocking.
 * @param {() => number} transfer
 */
function whenReady(transfer) {
  for (;;) {
    try {
      return transfer();
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EAGAIN") throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }
  }
}

/** @param {number} descriptor */
function readAll(descriptor) {
  let buffer = Buffer.allocUnsafe(1 << 16);
  for (let size = 0; ; ) {
    if (size === buffer.length) buffer = Buffer.concat([buffer], 2 * size);
    const count = whenReady(() => readSync(descriptor, buffer, size, buffer.length - size, null));
    if (count === 0) return buffer.subarray(0, size);
    size += count;
  }
}

/**
 * @param {number} descriptor
 * @param {string | Uint8Array} data
 */
function writeAll(descriptor, data) {
  const bytes = typeof data === "string" ? Buffer.from(data) : data;
  for (let sent = 0; sent < bytes.length; ) {
    sent += whenReady(() => writeSync(descriptor, bytes, sent));
  }
}

module.exports = { LOGS, RESULT, readAll, writeAll };
