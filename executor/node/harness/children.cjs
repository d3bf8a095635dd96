// Sends a composite's request to the executor: the frames of its files, and then its JSON.
"use strict";

const { connect } = require("node:net");
const { job, ValueError } = require("./job.cjs");
const { parse } = require("./json.cjs");
const { TooLargeError, encode, send } = require("./output.cjs");

/** As many as the executor runs at once. The others wait here, where they take none of the tool's open files. */
const MAX_CONNECTIONS = 8;

let connections = 0;
/** @type {((value?: unknown) => void)[]} */
const waiting = [];

/**
 * @param {string} tool
 * @param {ReturnType<typeof encode>} parts
 * @returns {Promise<import("./types").ChildAnswer>}
 */
async function exchange(tool, parts) {
  const socket = connect({ host: "127.0.0.1", port: job.request.children_port ?? 0, allowHalfOpen: true });
  // A write may fail because the executor has refused the request, and its answer then says why.
  const answer = socket.toArray();
  answer.catch(() => {});
  try {
    const input = await send(parts, (data) => new Promise((resolve) => socket.write(data, resolve)));
    if (Buffer.byteLength(input) > job.request.output_bytes) throw new TooLargeError();
    socket.end(`{"tool":${JSON.stringify(tool.slice(0, 80).toWellFormed())},"input":${input}}`);
    return parse(Buffer.concat(await answer).toString()).value;
  } finally {
    socket.destroy();
  }
}

/** @type {typeof exchange} */
async function exchangeInTurn(tool, parts) {
  if (connections < MAX_CONNECTIONS) connections++;
  else await new Promise((resolve) => waiting.push(resolve));
  try {
    return await exchange(tool, parts);
  } finally {
    const next = waiting.shift();
    if (next) next();
    else connections--;
  }
}

/**
 * @param {string} tool
 * @param {unknown} input is read at once, so the tool may then change it
 */
async function ask(tool, input) {
  const { output_bytes: limit, nesting } = job.request;
  try {
    return await exchangeInTurn(tool, encode(input, limit, nesting));
  } catch (error) {
    if (error instanceof ValueError) throw new TypeError(`in a call of ${tool}, ${error.about("input")}`);
    if (!(error instanceof TooLargeError)) throw error;
    throw new RangeError(`the input of ${tool} ${error.message || `is over this tool's limit of ${limit} bytes`}`);
  }
}

module.exports = { ask };
