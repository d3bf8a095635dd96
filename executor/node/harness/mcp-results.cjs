// Turns an MCP server's result into a call's output.
"use strict";

const { unescape: decode } = require("node:querystring");

/** @typedef {Record<string, any>} Block */
/** @typedef {{ content?: Block[], structuredContent?: unknown }} Result */

/**
 * Returns nothing for a block that has no bytes of its own, such as text or a link.
 * @param {Block} block
 */
function fileOf({ type, data, mimeType, resource }) {
  if (type === "image" || type === "audio") return new Blob([Buffer.from(data, "base64")], { type: mimeType });
  if (type !== "resource") return undefined;
  const uri = URL.canParse(resource.uri) ? new URL(resource.uri) : undefined;
  const text = uri?.protocol === "file:" ? resource.text : undefined;
  const content = typeof resource.blob === "string" ? Buffer.from(resource.blob, "base64") : text;
  if (content === undefined) return undefined;
  return new File([content], decode(uri?.pathname.split("/").at(-1) ?? ""), { type: resource.mimeType });
}

/**
 * A result's structured content, or else its one text or file, or else its blocks of content.
 * @param {Result} result
 */
function outputOf({ content = [], structuredContent }) {
  if (structuredContent !== undefined) return structuredContent;
  const [first, ...others] = content;
  if (!first) return null;
  if (others.length > 0) return content.map((block) => fileOf(block) ?? block);
  return first.type === "text" ? first.text : (fileOf(first) ?? content);
}

/** @param {Result} result */
function textOf({ content = [] }) {
  return content.map((block) => block.text ?? "").join("\n");
}

module.exports = { outputOf, textOf };
