// The types of Node.js that a schema can show. Each has a member of its own, so that none is taken for another.

interface Buffer<T extends ArrayBufferLike = ArrayBufferLike> extends Uint8Array<T> {
  readUInt8(offset?: number): number;
}
interface Blob {
  arrayBuffer(): Promise<ArrayBuffer>;
}
interface File extends Blob {
  readonly name: string;
}
interface URL {
  href: string;
  toJSON(): string;
}

declare module "buffer" {
  export type Buffer = globalThis.Buffer;
  export const Buffer: any;
  export type Blob = globalThis.Blob;
  export const Blob: any;
  export type File = globalThis.File;
  export const File: any;
}
declare module "node:buffer" {
  export * from "buffer";
}
declare module "url" {
  export type URL = globalThis.URL;
  export const URL: any;
}
declare module "node:url" {
  export * from "url";
}
