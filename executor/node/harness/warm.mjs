// Imports what a tool's module might: see warm.cjs.
import "node:path";
import "./qilbee.cjs";
