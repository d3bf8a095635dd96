// A sample tool, which imports what a real one might: see warm.cjs.
import "node:path";
import "./qilbee.cjs";

Reflect.set(globalThis, Symbol.for("qilbee.bindings"), { sample: () => Array.of });
