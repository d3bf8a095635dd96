import { pause } from "./retry.js";

/** A tenant's default limit on calls in flight. */
const firstSize = 32;
const largestSize = 1024;
/** How often a window grows by time alone, since calls that take minutes say nothing sooner. */
const probeMs = 1000;

/**
 * Bounds a batch's requests in flight, near the most that the server takes. Like TCP's, it
 * doubles in each round until the first refusal, shrinks at each refusal, and then grows slowly.
 */
export class Window {
  #size = firstSize;
  #inFlight = 0;
  /** When the last refusal's Retry-After ends, or 0 before any. */
  #quietFrom = 0;
  /** In the inputs' order, so that a refused input goes before later ones. */
  readonly #waiting: { number: number; admit: () => void }[] = [];

  constructor(private readonly stopped: AbortSignal) {
    const probe = setInterval(() => {
      if (performance.now() > this.#quietFrom) this.#grow(Math.max(1, this.#size / 8));
    }, probeMs).unref();
    stopped.addEventListener("abort", () => {
      clearInterval(probe);
      this.#admit();
    });
  }

  /** Waits for a place for an input, and returns false if the batch has stopped. */
  async acquire(number: number): Promise<boolean> {
    await new Promise<void>((admit) => {
      this.#waiting.splice(this.#waiting.findLastIndex((turn) => turn.number < number) + 1, 0, { number, admit });
      this.#admit();
    });
    return !this.stopped.aborted;
  }

  release(): void {
    this.#inFlight--;
    this.#grow(this.#quietFrom ? 1 / this.#size : 1);
  }

  /** Follows a refusal for load. It waits for another call to free a place or, with no other, for Retry-After. */
  backOff(number: number, retryAfterMs: number): Promise<boolean> {
    const pauseMs = Math.max(retryAfterMs, probeMs);
    const others = this.#inFlight - 1;
    // The others are what the server holds. Staying below that leaves room for the tenant's other callers.
    this.#size = Math.max(1, Math.min(this.#size, (others * 7) / 8));
    this.#quietFrom = performance.now() + pauseMs;
    if (others === 0) return pause(pauseMs, this.stopped);
    this.#inFlight--;
    return this.acquire(number);
  }

  #grow(by: number): void {
    if (this.#waiting.length > 0) this.#size = Math.min(this.#size + by, largestSize);
    this.#admit();
  }

  #admit(): void {
    while (this.#waiting.length > 0 && (this.stopped.aborted || this.#inFlight < Math.floor(this.#size))) {
      this.#inFlight++;
      this.#waiting.shift()?.admit();
    }
  }
}
