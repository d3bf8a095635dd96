/** @import { In } from "@/types" */
/**
 * @typedef {object} Options
 * @property {import("../shared/types").In} first
 */

/** @param {In} i */
export function documented(i) {}

/** @param {Options} options */
export function defined(options) {}
