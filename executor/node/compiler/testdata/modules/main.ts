#!/usr/bin/env node
import { Kind, Colour, twice } from "./lib";
import { inline } from "./plain.js";
import legacy from "./legacy.cjs";
import { typed } from "./typed.cjs";
import data, { size } from "./data.json" assert { type: "json" };
export { twice as again, Kind } from "./lib/index.js";
export * from "./lib/more";

const path = require("node:path");
const late = await import("./lib/late.mjs");

function loud(method: any) {
  return () => method().toUpperCase();
}
class Greeter {
  @loud greet() { return "hi"; }
}

function all(kind?: Kind) {
  const script = require("./script");
  return [Colour.Red, twice(2), inline(), legacy(), typed, data.size, size, path.sep, late.default, new Greeter().greet(), script];
}
function fails(): never {
  throw new Error("here");
}
export default () => "default";
