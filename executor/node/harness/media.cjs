// Names a file's media type, by its extension or its first bytes.
"use strict";

const UNKNOWN = "application/octet-stream";
/** How much of a file's start recognise needs. */
const HEAD_BYTES = 512;
/** By extension, what a file starts with, read as Latin-1. */
const SIGNATURES = {
  png: /^\x89PNG\r\n/,
  jpg: /^\xff\xd8\xff/,
  gif: /^GIF8[79]a/,
  webp: /^RIFF.{4}WEBP/s,
  svg: /^(<\?xml.*)?<svg /s,
  wav: /^RIFF.{4}WAVE/s,
  mp3: /^ID3/,
  ogg: /^OggS/,
  flac: /^fLaC/,
  mp4: /^.{4}ftyp(iso|mp4)/s,
  pdf: /^%PDF-/,
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are bytes
  zip: /^PK\x03\x04/,
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are bytes
  gz: /^\x1f\x8b\x08/,
};

/** @type {Map<string, string> | undefined} */
let types;

/** Media types by extension. */
function table() {
  types ??= new Map(
    require("node:fs")
      .readFileSync("/etc/mime.types", "utf8")
      .split("\n")
      .filter((line) => !line.startsWith("#"))
      .map((line) => line.trim().split(/\s+/))
      .flatMap(([type = "", ...extensions]) => extensions.map((extension) => [extension, type])),
  );
  return types;
}

/** @param {string} name */
function ofName(name) {
  const dot = name.lastIndexOf(".");
  return (dot >= 0 && table().get(name.slice(dot + 1).toLowerCase())) || "";
}

/** @param {string} mediaType */
function extensionOf(mediaType) {
  const bare = mediaType.split(";")[0] ?? "";
  const known = [...table()].find(([, type]) => type === bare)?.[0];
  // Frameworks make up types such as audio/wav.
  const subtype = bare.split("/")[1] ?? "";
  return known ?? (table().has(subtype) ? subtype : "bin");
}

/** @param {Uint8Array} head */
function recognise(head) {
  const text = Buffer.from(head).toString("latin1");
  const extension = Object.entries(SIGNATURES).find(([, signature]) => signature.test(text))?.[0];
  return table().get(extension ?? "") ?? "";
}

module.exports = { HEAD_BYTES, UNKNOWN, extensionOf, ofName, recognise };
