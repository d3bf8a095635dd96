import type { Readable } from "node:stream";
import type * as maps from "@geo/maps/types";
import type { Handler } from "@/types";
import type { In } from "../shared/types";
import data from "./data.json";
import type { Absent, Passed, Tree } from "./lib";
export { defined, documented } from "./doc";

interface Based extends In { n: number }
type Nested = { [key: string]: Partial<In>[] | null };

export function direct({ n, d }: In) {}
export function nested<T extends Nested>(n: number, all: T) {}
export function based(b: Based) {}
export const contextual: (i: In) => void = (i) => {};
export const handler: Handler = (event) => {};
export function inline(i: import("@/types").In) {}
export function passedOn(p: Passed) {}
export function packaged(place: maps.Place) {}
export function absent(a: Absent) {}
export function fine(tree: Tree, key: keyof typeof data, stream: Readable, done?: (i: In) => void): In {}
