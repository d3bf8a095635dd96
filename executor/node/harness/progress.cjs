// Reports progress, as records in the logs' pipe that the executor takes out.
"use strict";

const { LOGS, writeAll } = require("./descriptors.cjs");
const { job } = require("./job.cjs");

const PREFIX = "\0qilbee-progress ";
/** One write of this size reaches a pipe whole, whatever else writes to it. */
const MAX_RECORD_BYTES = 4096;
/** More than the 1 KiB that is shown. The executor masks before it cuts, so no secret escapes by being cut in two. */
const MAX_MESSAGE_BYTES = 1536;
/** A step of less than a hundredth is left out if it comes this soon after the last report. */
const QUIET_MS = 50;

let last = { at: -Infinity, done: 0, total: 0, message: "" };

/** @param {unknown} value */
function amount(value) {
  const number = Number(value);
  return number >= 0 && number < Infinity ? number : 0;
}

/**
 * @param {number} done
 * @param {number} total
 * @param {string} message
 * @returns {string}
 */
function record(done, total, message) {
  const start = Buffer.from(message.slice(0, MAX_MESSAGE_BYTES)).toString("utf8", 0, MAX_MESSAGE_BYTES);
  const written = `${PREFIX}${JSON.stringify({ done, total, message: start })}\n`;
  return Buffer.byteLength(written) <= MAX_RECORD_BYTES ? written : record(done, total, "");
}

/**
 * Says how far the call has got, to whoever is following it. It never throws.
 * @param {number} done
 * @param {number} [total]
 * @param {string} [message]
 */
function progress(done, total, message) {
  if (!job.request.job) return;
  try {
    const at = process.uptime() * 1000;
    const next = { at, done: amount(done), total: amount(total), message: String(message ?? "") };
    const isSmall = Math.abs(next.done - last.done) < (next.total || next.done) / 100 && next.done !== next.total;
    if (isSmall && at - last.at < QUIET_MS && next.total === last.total && next.message === last.message) return;
    last = next;
    writeAll(LOGS, record(next.done, next.total, next.message));
  } catch {
    // A report is not worth a call.
  }
}

module.exports = { progress };
