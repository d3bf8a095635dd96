// Fixes the clock that a tool sees. It stands still, except that waiting for a timer moves it on.
"use strict";

const { syncBuiltinESMExports } = require("node:module");
const timers = require("node:timers");
const promises = require("node:timers/promises");

let now = 0;

/**
 * Counts from the start of the wait, so that those which overlap do not add up.
 * @param {number} start
 * @param {unknown} delay
 */
function advance(start, delay) {
  now = Math.max(now, start + (Math.round(Number(delay)) || 0));
  return now;
}

function fixDate() {
  Date.now = () => now;
  globalThis.Date = new Proxy(Date, {
    apply: (real) => new real(now).toString(),
    construct: (real, given, target) => Reflect.construct(real, given.length > 0 ? given : [now], target),
  });
  Date.prototype.constructor = Date;
}

/** Given no date, these read the system's clock. */
function fixFormats() {
  const { prototype } = Intl.DateTimeFormat;
  const { formatToParts } = prototype;
  const boundFormat = Object.getOwnPropertyDescriptor(prototype, "format")?.get;
  prototype.formatToParts = function (date = now) {
    return formatToParts.call(this, date);
  };
  Object.defineProperty(prototype, "format", {
    get() {
      const format = boundFormat?.call(this);
      return (date = now) => format(date);
    },
  });
}

/**
 * @template {Function} T
 * @param {T} real is setTimeout or setInterval
 */
function advancing(real) {
  return new Proxy(real, {
    apply(_real, _this, [callback, delay, ...rest]) {
      if (typeof callback !== "function") return real(callback);
      let start = now;
      /** @type {(this: NodeJS.Timeout, ...given: unknown[]) => void} */
      const fire = function (...given) {
        // Nothing waits for a timer that is not referenced, such as those of fetch.
        if (this.hasRef()) start = advance(start, delay);
        callback.apply(this, given);
      };
      return real(fire, delay, ...rest);
    },
  });
}

function fixTimers() {
  const replacements = { setTimeout: advancing(setTimeout), setInterval: advancing(setInterval) };
  Object.assign(globalThis, replacements);
  Object.assign(timers, replacements);
  const sleep = promises.setTimeout;
  promises.setTimeout = async (delay, value, options) => {
    const start = now;
    const result = await sleep(delay, value, options);
    advance(start, delay);
    return result;
  };
  syncBuiltinESMExports();
}

/** @param {number} milliseconds */
function fix(milliseconds) {
  now = milliseconds;
  fixDate();
  fixFormats();
  fixTimers();
}

module.exports = { fix };
