import { checked, fallback } from "rules";
export type { Passed } from "@/types";
export class Tree { @checked() name: string = fallback; children: Tree[] = [] }
