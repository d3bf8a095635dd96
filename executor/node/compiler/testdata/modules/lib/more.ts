export type Kind = "a";
export function starred() { return "star"; }
