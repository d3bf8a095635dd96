// Changes a text in a few places, and maps the result back to it.
"use strict";

/**
 * @typedef {object} Edit It keeps the number of lines.
 * @property {number} start
 * @property {number} end
 * @property {string} text
 */

const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/**
 * @param {string} text
 * @param {Edit[]} edits In order.
 */
function applyEdits(text, edits) {
  const parts = edits.map((edit, i) => text.slice(edits[i - 1]?.end ?? 0, edit.start) + edit.text);
  return parts.join("") + text.slice(edits.at(-1)?.end ?? 0);
}

/** @param {number} value */
function vlq(value) {
  let digits = "";
  let rest = value < 0 ? (-value << 1) | 1 : value << 1;
  for (; rest > 31; rest >>>= 5) digits += BASE64[(rest & 31) | 32];
  return digits + BASE64[rest];
}

/**
 * The mappings of a source map, with a segment for each word and sign.
 * @param {string} text
 * @param {Edit[]} edits In order.
 */
function mapEdits(text, edits) {
  let mappings = "";
  let [line, lineStart, shift, next] = [0, 0, 0, 0];
  let last = { line: 0, column: 0, shifted: -1 };
  for (const { 0: token, index } of text.matchAll(/(?:\r\n|[\r\n\u2028\u2029])|[\w$]+|\S/g)) {
    for (; next < edits.length && edits[next].end <= index; next++) {
      const { start, end, text: added } = edits[next];
      shift += added.length - (end - start);
    }
    if (/^\s/.test(token)) {
      [line, lineStart, shift, last.shifted] = [line + 1, index + token.length, 0, -1];
      mappings += ";";
    } else if (next === edits.length || index <= edits[next].start) {
      const column = index - lineStart;
      const steps = [column + shift - Math.max(last.shifted, 0), 0, line - last.line, column - last.column];
      mappings += (last.shifted < 0 ? "" : ",") + steps.map(vlq).join("");
      last = { line, column, shifted: column + shift };
    }
  }
  return mappings;
}

module.exports = { applyEdits, mapEdits };
