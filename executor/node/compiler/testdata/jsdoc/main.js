/**
 * @typedef {object} Query
 * @property {string} text What to look for.
 * @property {number} [limit=10] How many.
 * @property {bigint} [after=9007199254740993]
 */

/**
 * Searches.
 * @param {Query} query
 * @returns {Promise<string[]>}
 */
async function search(query) {}

/**
 * @param {number[]} xs The numbers.
 * @param {"up"|"down"} [way="up"]
 * @param {Object} options
 * @param {boolean} options.stable Keeps ties.
 * @param {Buffer} [options.key]
 */
const sort = (xs, way, options) => xs;

/* Is untyped.
  >>> untyped(1)
  */
const untyped = (a, b = -2, [c], { d }) => a;

function pattern({ name, times = 2 }) {}

const once = (f) => function (...args) { return f(...args); };
const { notListed } = require("node:path");
const settings = { a: 1 };

module.exports = { search, order: sort, inline(n) { return n; } };
/** @param {string} s */
module.exports.wrapped = once((s) => s);
