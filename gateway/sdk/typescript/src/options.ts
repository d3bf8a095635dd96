// Plain JavaScript has no types to catch a misplaced option, and a dropped ID runs a tool twice.
import { Refused } from "./errors.js";

/** Returns the options, or refuses them if they are not an object with only these keys. */
export function only<Options extends object>(options: Options, ...keys: (keyof Options & string)[]): Options {
  // The tag also tells an object from an AbortSignal, a Map or a Promise.
  if (Object.prototype.toString.call(options) !== "[object Object]") {
    throw new Refused("invalid_request", `the options must be an object, with any of: ${keys.join(", ")}`);
  }
  const unknown = Object.keys(options).find((key) => !(keys as string[]).includes(key));
  if (unknown !== undefined) {
    throw new Refused("invalid_request", `there is no option "${unknown}"; use one of: ${keys.join(", ")}`);
  }
  return options;
}

export function timeOption(name: string, time: Date | undefined): string | undefined {
  if (time === undefined || (time instanceof Date && !Number.isNaN(time.getTime()))) return time?.toISOString();
  throw new Refused("invalid_request", `${name} must be a Date, such as new Date(Date.now() - 3_600_000)`);
}
