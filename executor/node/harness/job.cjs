// The request being served, and the failures that the harness finds itself.
"use strict";

/** Where the tool's files are. */
const TOOL_DIR = "/tool";

/** It has no request until the standard input has been read, nor in a worker thread or a child process. */
const job = { request: /** @type {import("./types").Request} */ ({}) };

/** A failure that the harness found, as opposed to one that the tool threw. */
class JobError extends Error {
  /**
   * @param {"exception" | "invalid_source" | "invalid_input" | "invalid_output" | "output_limit"} code
   * @param {string} message
   * @param {ErrorOptions} [options]
   */
  constructor(code, message, options) {
    super(message, options);
    this.code = code;
  }
}

/** A value that cannot be converted. It gathers the value's place as it rises. */
class ValueError extends Error {
  place = "";

  /**
   * Notes that an error, if it is one of these, came from the member with a key.
   * @param {unknown} error
   * @param {string | number} key
   */
  static within(error, key) {
    if (error instanceof ValueError) {
      const isName = typeof key === "string" && /^[A-Za-z_$][\w$]*$/.test(key);
      error.place = (isName ? `.${key}` : `[${JSON.stringify(key)}]`) + error.place;
    }
    return error;
  }

  /** @param {string} root names the whole value */
  about(root) {
    return `${root}${this.place.slice(0, 200)} ${this.message}`;
  }
}

module.exports = { TOOL_DIR, job, JobError, ValueError };
