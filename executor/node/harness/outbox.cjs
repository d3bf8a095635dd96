// Sends the files of a result, or of a child's input, to the executor.
// Each goes as a frame: the line {"file":SIZE}, and then exactly SIZE bytes.
"use strict";

const { createHash } = require("node:crypto");
const { origins } = require("./files.cjs");
const { job, ValueError } = require("./job.cjs");
const media = require("./media.cjs");
const { TooLargeError } = require("./output.cjs");

/** @typedef {import("./types").Content} Content */
/** @typedef {import("./types").FileObject} FileObject */

const MAX_NAME_BYTES = 255;

/**
 * @param {Content} content
 * @returns {AsyncIterable<Uint8Array> | Uint8Array[]}
 */
function piecesOf(content) {
  return "stream" in content ? content.stream() : [content];
}

/** @param {Content} content */
async function inspect(content) {
  const hash = createHash("sha256");
  let head = Buffer.alloc(0);
  let size = 0;
  try {
    for await (const piece of piecesOf(content)) {
      hash.update(piece);
      if (size < media.HEAD_BYTES) head = Buffer.concat([head, piece.subarray(0, media.HEAD_BYTES - size)]);
      size += piece.length;
    }
  } catch (error) {
    throw new ValueError(`has a file that cannot be read, as when it changes after it is opened: ${error}`);
  }
  return { digest: `sha256:${hash.digest("hex")}`, head, size };
}

/**
 * Keeps the end of a long name, which has its extension.
 * @param {string} name
 */
function shorten(name) {
  return Buffer.from(name)
    .subarray(-MAX_NAME_BYTES)
    .toString()
    .replace(/^\ufffd+/, "");
}

/**
 * A key is a file's name if it has an extension. That of "v1.2" is none.
 * @param {string} key
 */
function nameFrom(key) {
  return media.ofName(key) || /\.(?!\d+$)[A-Za-z\d]{1,16}$/.test(key) ? key : "";
}

class Outbox {
  sent = 0;
  given = job.request.files ?? [];
  /** The digests of the contents that the executor has. */
  held = new Set(this.given.map((file) => file.digest));
  /**
   * The digest of each file whose name was made up.
   * @type {Map<string, string>}
   */
  names = new Map();

  /** @param {(data: string | Uint8Array) => unknown} write may return a promise */
  constructor(write) {
    this.write = write;
  }

  /**
   * Returns the object that stands for a file.
   * @param {Content} content
   * @param {string | number} key is that of its place, and may give it a name
   * @returns {Promise<FileObject>}
   */
  async add(content, key) {
    const origin = origins.get(content);
    if (origin) return origin;
    const { digest, head, size } = await inspect(content);
    const ownName = "name" in content ? String(content.name) : "";
    const ownType = "type" in content ? content.type : "";
    const given = this.given.find((file) => file.digest === digest);
    if (given && !ownName && !ownType) return { name: given.name, media_type: given.media_type, size, digest };
    if (!this.held.has(digest)) await this.sendFrame(content, size);
    this.held.add(digest);

    const name = (ownName || nameFrom(String(key))).split("/").at(-1) ?? "";
    const type = ownType || media.ofName(name) || media.recognise(head) || media.UNKNOWN;
    return { name: shorten(name || this.unusedName(key, type, digest)), media_type: shorten(type), size, digest };
  }

  /**
   * @param {Content} content
   * @param {number} size
   */
  async sendFrame(content, size) {
    const limit = job.request.file_bytes;
    this.sent += size;
    if (this.sent > limit) {
      const shown = limit % (1 << 20) === 0 ? `${limit / (1 << 20)} MiB` : `${limit} bytes`;
      throw new TooLargeError(`has ${this.sent} bytes of files, over the limit of ${shown}`);
    }
    await this.write(`{"file":${size}}\n`);
    for await (const piece of piecesOf(content)) await this.write(piece);
  }

  /**
   * @param {string | number} key
   * @param {string} type
   * @param {string} digest
   */
  unusedName(key, type, digest) {
    const isStem = typeof key === "string" && /^\w[\w -]{0,63}$/.test(key);
    const stem = isStem ? key : (/^(image|audio|video)\//.exec(type)?.[1] ?? "file");
    const extension = media.extensionOf(type);
    for (let number = 1; ; number++) {
      const name = `${stem}${number > 1 ? `-${number}` : ""}.${extension}`;
      if ((this.names.get(name) ?? digest) !== digest) continue;
      this.names.set(name, digest);
      return name;
    }
  }
}

module.exports = { Outbox };
