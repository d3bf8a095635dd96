/** A stored file, as an input or an output names it. */
export interface FileObject {
  name: string;
  media_type: string;
  size: number;
  digest: string;
}

/** A JSON Schema. */
// biome-ignore lint/suspicious/noExplicitAny: each keyword has a type of its own
export type Schema = Record<string, any>;

/** How to call a function: compiler.Function. */
export interface Signature {
  problem?: string;
  input_schema?: Schema;
  output_schema?: Schema;
  whole: boolean;
  parameters: string[] | null;
  rest: boolean;
  conversions: Schema | null;
}

/** A value at the top level of the tool's file: compiler.Binding. */
export interface Binding {
  name: string;
  exported: boolean;
  default: boolean;
  called: boolean;
  description: string;
  function: Signature | null;
}

/** The first line of the standard input: request in harness.go. */
export interface Request {
  job: "call" | "describe";
  tool: string;
  main: string;
  function: string;
  framework?: string;
  signature?: Signature;
  bindings?: Binding[];
  list_tools?: boolean;
  load_only?: boolean;
  environment: Record<string, string>;
  output_bytes: number;
  file_bytes: number;
  nesting: number;
  children_port?: number;
  files?: (FileObject & { path: string })[];
  data?: string[];
  now_ms?: number;
}

/** contracts.Failure. */
export interface Failure {
  code: string;
  message: string;
  exception?: string[];
  traceback?: string;
}

/** contracts.ChildAnswer. */
export interface ChildAnswer {
  id?: string;
  state: string;
  output?: unknown;
  error?: Failure;
}

/** A tool that a framework has made. */
export interface MarkedTool {
  framework: string;
  name: string;
  describe(): Promise<{ description?: string; input: Schema; output?: Schema }>;
  call(input: unknown): Promise<unknown>;
}

/** The values at the top level of the tool's file, by name. */
export type Values = Map<string, unknown>;

/** Bytes that leave as a file. */
export type Content = Uint8Array | Blob;
