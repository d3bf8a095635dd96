// Gives the tool its standard streams. Node's own queue what a full pipe does not take, and lose it at exit.
"use strict";

const { writeAll } = require("./descriptors.cjs");

/**
 * @param {"stdin" | "stdout" | "stderr"} name
 * @param {() => object} create is called at the first use
 */
function replace(name, create) {
  /** @type {object | undefined} */
  let stream;
  Object.defineProperty(process, name, { configurable: true, enumerable: true, get: () => (stream ??= create()) });
}

/** @param {number} fd */
function logStream(fd) {
  const { Writable } = require("node:stream");
  const stream = new Writable({
    write(chunk, _encoding, done) {
      writeAll(fd, chunk);
      done();
    },
  });
  return Object.assign(stream, { fd });
}

function install() {
  replace("stdout", () => logStream(1));
  replace("stderr", () => logStream(2));
}

/** Makes the standard input wait for ever, since a server may exit when it ends. */
function keepInputOpen() {
  const { Readable } = require("node:stream");
  replace("stdin", () => new Readable({ read() {} }));
}

module.exports = { install, keepInputOpen };
