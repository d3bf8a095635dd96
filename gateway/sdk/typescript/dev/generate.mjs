// Writes what the package takes from the server: node dev/generate.mjs CHECKOUT FOLDER
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import openapiTS, { astToString } from "openapi-typescript";

const [checkout, folder] = process.argv.slice(2);
const read = (path) => readFileSync(join(checkout, path), "utf8");

function write(name, source, text) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, name), `// Generated from ${source} by .scripts/sdk-typescript --update.\n\n${text}`);
}

async function types(path) {
  const { openapi, info, components } = JSON.parse(read(path));
  // Only the schemas that types.ts names, and those that they refer to. A Set's loop visits what is added to it.
  const named = read("gateway/sdk/typescript/src/types.ts").matchAll(/Schemas\["(\w+)"\]/g);
  const names = new Set(Array.from(named, (match) => match[1]));
  for (const name of names) {
    for (const [, other] of JSON.stringify(components.schemas[name]).matchAll(/#\/components\/schemas\/(\w+)/g)) {
      names.add(other);
    }
  }
  const schemas = Object.fromEntries([...names].sort().map((name) => [name, components.schemas[name]]));
  const options = { defaultNonNullable: false, emptyObjectsUnknown: true };
  write("openapi.ts", path, astToString(await openapiTS({ openapi, info, components: { schemas } }, options)));
}

function table(name, type, entries) {
  const rows = entries.map((entry) => `  ${JSON.stringify(entry).replace(",", ", ")},\n`);
  return `export const ${name}: ReadonlyMap<string, ${type}> = new Map([\n${rows.join("")}]);\n`;
}

function mediaTypes(path) {
  const lines = read(path)
    .split("\n")
    .filter((line) => line && !line.startsWith("#"));
  const entries = lines.flatMap((line) => {
    const [type, ...extensions] = line.trim().split(/\s+/);
    return extensions.map((extension) => [extension, type]);
  });
  write("media-types.ts", path, table("mediaTypes", "string", entries));
}

await types("docs/spec/platform.openapi.json");
mediaTypes("internal/mediatype/mime.types");
