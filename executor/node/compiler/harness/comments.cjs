// Reads descriptions from comments.
"use strict";

/** @import * as TS from "typescript" */
const { ts } = require("./typescript.cjs");

const MAX_DESCRIPTION = 4000;
const FOR_A_PROGRAM = /^\/[/*]\s*(eslint|prettier-|biome-|@ts-|global |#(end)?region|\/ <reference)/;
const FIRST_TAG = /^[ \t]*@\w|[ \t]@(?:param|returns?|type|default)\b/m;
const SCRIPT_BLOCK = /^\/\/ \/\/\/ script\s*$[\s\S]*?^\/\/ \/\/\/\s*?$/m;

/** @param {string} comment */
function withoutMarks(comment) {
  if (comment.startsWith("//")) return comment.replace(/^\/\/+ ?/, "");
  const [first, ...rest] = comment.replace(/^\/\*+|\*+\/$/g, "").split(/\r?\n/);
  const written = rest.filter((line) => line.trim());
  if (written.every((line) => /^\s*\*/.test(line))) {
    return [first, ...rest.map((line) => line.replace(/^\s*\* ?/, ""))].join("\n");
  }
  const indent = written.reduce((least, line) => Math.min(least, line.search(/\S/)), Infinity);
  return [first, ...rest.map((line) => line.slice(indent))].join("\n");
}

/**
 * The text of the comment just before a node, up to its first tag.
 * @param {TS.Node} node
 */
function leadingComment(node) {
  const trivia = node.getSourceFile().text.slice(node.pos, node.getStart());
  const text = trivia.replace(SCRIPT_BLOCK, "\n");
  // What follows the previous node on its line is about that node.
  const from = node.pos > 0 && /^[ \t]*\/\//.test(text) ? text.indexOf("\n") : 0;
  const parts = [];
  let end = text.length;
  for (const range of (ts.getLeadingCommentRanges(text.slice(from), 0) ?? []).reverse()) {
    const comment = text.slice(from + range.pos, from + range.end);
    const isApart = /\n\s*\n/.test(text.slice(from + range.end, end));
    end = from + range.pos;
    if (FOR_A_PROGRAM.test(comment)) continue;
    const isLine = comment.startsWith("//");
    if ((isApart && !comment.startsWith("/**")) || (parts.length && !isLine)) break;
    if (/@(typedef|file|fileoverview|license|module)\b/.test(comment)) break;
    parts.unshift(withoutMarks(comment));
    if (!isLine) break;
  }
  const whole = parts.join("\n");
  const summary = whole.split(FIRST_TAG)[0].trim() || (/@description\s([^@]*)/.exec(whole)?.[1].trim() ?? "");
  return summary.slice(0, MAX_DESCRIPTION);
}

/**
 * The description of what a node declares. It may be on the statement that holds the node.
 * @param {TS.Node} node
 * @returns {string}
 */
function descriptionOf(node) {
  if (ts.isVariableDeclaration(node)) return leadingComment(node) || leadingComment(node.parent.parent);
  const comment = leadingComment(node);
  if (comment || !ts.isFunctionDeclaration(node) || !ts.isSourceFile(node.parent)) return comment;
  const overload = node.parent.statements.find((s) => ts.isFunctionDeclaration(s) && s.name?.text === node.name?.text);
  return overload ? leadingComment(overload) : "";
}

/**
 * The description of a property or a parameter, which may also follow it on its line.
 * @param {TS.Node} node
 */
function memberDescription(node) {
  if (ts.isJSDocPropertyLikeTag(node)) return tagComment(node);
  const after = node.getSourceFile().text.slice(node.end, node.end + MAX_DESCRIPTION);
  return leadingComment(node) || (/^[,;]?[ \t]*\/\/(.*)/.exec(after)?.[1].trim() ?? "");
}

/** @param {TS.JSDocTag} tag */
const tagComment = (tag) => (ts.getTextOfJSDocComment(tag.comment) ?? "").replace(/^\s*- /, "").trim();

module.exports = { descriptionOf, memberDescription, tagComment };
