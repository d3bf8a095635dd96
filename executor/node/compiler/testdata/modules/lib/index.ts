export { Kind } from "./more";
export const enum Colour { Red = "red" }
export const twice = (n: number) => n * 2;
