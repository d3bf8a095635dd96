import path from "node:path";
export const typed: string = path.basename("a/typed");
