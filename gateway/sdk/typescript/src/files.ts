import { createHash, randomUUID } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { rename, rm, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";
import type { Api } from "./api.js";
import { hasCode, Refused } from "./errors.js";
import { mediaTypes } from "./generated/media-types.js";
import { stringify } from "./json.js";
import { Attempts, type Request } from "./retry.js";
import { Failure } from "./transport.js";
import type { Abortable, FileObject } from "./types.js";

const bytesType = "application/octet-stream";
const maxInlineBytes = 16 << 20;

type Pacing = Pick<Request, "signal" | "backOff">;

/** A file on this machine, or in memory. Anywhere in an input, it is uploaded if the server lacks it. */
export class LocalFile {
  readonly name: string;
  readonly #content: string | Uint8Array;

  private constructor(name: string, content: string | Uint8Array) {
    this.name = name;
    this.#content = content;
  }

  static fromPath(path: string | URL, name?: string): LocalFile {
    const location = path instanceof URL ? fileURLToPath(path) : path;
    return new LocalFile(name ?? basename(location), location);
  }

  static fromBytes(bytes: Uint8Array | string, name: string): LocalFile {
    return new LocalFile(name, typeof bytes === "string" ? Buffer.from(bytes) : bytes);
  }

  /** Reads the content, and returns the object that stands for it in an input. */
  async describe(): Promise<FileObject> {
    if (typeof this.#content === "string" && !(await stat(this.#content)).isFile()) {
      throw new Refused("invalid_request", `${this.#content} is not a regular file`);
    }
    const hash = createHash("sha256");
    let size = 0;
    for await (const piece of this.read()) {
      hash.update(piece);
      size += piece.length;
    }
    const extension = /\.([^./]*)$/.exec(this.name)?.[1]?.toLowerCase() ?? "";
    const digest = `sha256:${hash.digest("hex")}`;
    return { name: this.name, media_type: mediaTypes.get(extension) ?? bytesType, size, digest };
  }

  /** @internal */
  read(): AsyncIterable<Uint8Array> | Iterable<Uint8Array> {
    return typeof this.#content === "string" ? createReadStream(this.#content) : [this.#content];
  }
}

/** Yields exactly the bytes that were promised, or else a request would hang or spill into the next. */
async function* readExactly(local: LocalFile, size: number): AsyncGenerator<Uint8Array> {
  let seen = 0;
  for await (const piece of local.read()) {
    seen += piece.length;
    if (seen > size) break;
    yield piece;
  }
  if (seen !== size) throw new Refused("invalid_request", `${local.name} changed while it was being read`);
}

export async function upload(api: Api, local: LocalFile, file: FileObject, pacing: Pacing): Promise<void> {
  const request: Request = {
    kind: "transfer",
    method: "PUT",
    target: api.scoped(["files", file.digest], { name: file.name }),
    headers: { "content-type": bytesType, "content-length": file.size },
    body: () => Readable.from(readExactly(local, file.size), { objectMode: false }),
    signal: pacing.signal,
    backOff: pacing.backOff,
  };
  await api.send(request, (reply) => reply.digest === file.digest);
}

/** Sends a message that may hold local files. They are uploaded only if the server asks, so a repeat sends none. */
export async function sendWithFiles<Reply>(
  api: Api,
  message: unknown,
  pacing: Pacing,
  send: (body: string) => Promise<Reply>,
  other: (value: unknown) => unknown = (same) => same,
): Promise<Reply> {
  const found = new Set<LocalFile>();
  const plain = stringify(message, (value) => (value instanceof LocalFile ? found.add(value).size : other(value)));
  if (found.size === 0) return send(plain);
  const files = new Map<LocalFile, FileObject>();
  for (const local of found) files.set(local, await local.describe());
  const body = stringify(message, (value) => (value instanceof LocalFile ? files.get(value) : other(value)));
  try {
    return await send(body);
  } catch (error) {
    // The qilbee command sends small files inline, so that may be how it used this ID.
    const size = [...files.values()].reduce((sum, file) => sum + file.size, 0);
    if (hasCode(error, "idempotency_conflict") && size <= maxInlineBytes) {
      return send(await inline(message, found, other)).catch((second: unknown) => {
        throw second instanceof Refused ? error : second;
      });
    }
    if (!hasCode(error, "unknown_file")) throw error;
  }
  for (const [local, file] of files) await upload(api, local, file, pacing);
  return send(body);
}

async function inline(message: unknown, files: Set<LocalFile>, other: (value: unknown) => unknown): Promise<string> {
  const forms = new Map<unknown, object>();
  for (const local of files) {
    const content = await buffer(Readable.from(local.read()));
    forms.set(local, { name: local.name, base64: content.toString("base64") });
  }
  return stringify(message, (value) => forms.get(value) ?? other(value));
}

/** Yields a file's bytes, goes on after a cut, and throws at the end unless they have its size and digest. */
export async function* stream(api: Api, file: FileObject, { signal }: Abortable): AsyncGenerator<Uint8Array> {
  const request: Request = { kind: "transfer", method: "GET", target: api.scoped(["files", file.digest]), signal };
  const attempts = new Attempts(request, api.patienceMs);
  const hash = createHash("sha256");
  for (let given = 0; ; ) {
    const before = given;
    try {
      let seen = 0;
      for await (const piece of api.transport.pieces(await api.transport.receive(request, bytesType))) {
        const fresh = piece.subarray(given - seen);
        seen += piece.length;
        if (seen > file.size) throw new Refused("invalid_request", `${file.digest} is longer than ${file.size} bytes`);
        given += fresh.length;
        hash.update(fresh);
        if (fresh.length > 0) yield fresh;
      }
      if (given === file.size) break;
      throw api.transport.cut(`the file ends after ${given} of its ${file.size} bytes`);
    } catch (failure) {
      if (failure instanceof Failure) failure.progressed = given > before;
      await attempts.failed(failure);
    }
  }
  if (`sha256:${hash.digest("hex")}` !== file.digest) {
    throw new Refused("unavailable", `${api.transport.url} sent bytes that do not have the digest ${file.digest}`);
  }
}

/** Writes to a path only once all the pieces have come. */
export async function save(pieces: AsyncIterable<Uint8Array>, path: string): Promise<void> {
  const partial = join(dirname(path), `.qilbee-${randomUUID()}`);
  try {
    await pipeline(pieces, createWriteStream(partial, { flags: "wx" }));
    await rename(partial, path);
  } finally {
    await rm(partial, { force: true });
  }
}
