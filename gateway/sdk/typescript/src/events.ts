import type { Api } from "./api.js";
import { parseObject } from "./json.js";
import { Attempts, type Request } from "./retry.js";
import { Failure, type Transport } from "./transport.js";
import type { Abortable, Receipt } from "./types.js";

/** Allows for all of a call's logs in one event, with every byte escaped. */
const maxEventLength = 1 << 20;

/** Each event has one of these members. */
export interface CallEvent {
  /** The next part of the call's logs. */
  logs?: string;
  /** Replaces the last. A slow reader misses some. */
  progress?: { done: number; total?: number; message?: string };
  /** The call's final state, in the last event. */
  state?: Receipt["state"];
}

export async function* events(api: Api, id: string, { signal }: Abortable): AsyncGenerator<CallEvent> {
  const { transport, patienceMs } = api;
  const request: Request = {
    kind: "read",
    method: "GET",
    target: api.scoped(["invocations", id, "events"]),
    id,
    signal,
  };
  const attempts = new Attempts(request, patienceMs);
  for (let position = ""; ; ) {
    const [before, began] = [position, performance.now()];
    let heardAt = began;
    try {
      const headers = position ? { "last-event-id": position } : {};
      const response = await transport.receive({ ...request, headers }, "text/event-stream");
      for await (const fields of messages(transport, transport.pieces(response))) {
        heardAt = performance.now();
        const name = fields.get("event");
        // A later server may add other kinds.
        if (name === "logs" || name === "progress" || name === "end") {
          const event = parseObject(fields.get("data") ?? "");
          if (!event) throw transport.foreign(response);
          yield event;
          if (name === "end") return;
        }
        position = fields.get("id") || position;
      }
      throw transport.cut("the stream ended before the call did");
    } catch (failure) {
      // A quiet call has nothing new to show for a stream that worked.
      if (failure instanceof Failure) failure.progressed = position !== before || heardAt - began > patienceMs / 2;
      await attempts.failed(failure);
    }
  }
}

/** Yields the fields of each server-sent event. */
async function* messages(transport: Transport, pieces: AsyncIterable<Uint8Array>): AsyncGenerator<Map<string, string>> {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const piece of pieces) {
    const blocks = (rest + decoder.decode(piece, { stream: true })).split(/\r?\n\r?\n/);
    rest = blocks.pop() ?? "";
    for (const block of blocks) {
      const fields = new Map<string, string>();
      for (const line of block.split(/\r?\n/)) {
        const [, name = "", value = ""] = /^([^:]*):? ?(.*)$/s.exec(line) ?? [];
        fields.set(name, name === "data" ? `${fields.get(name) ?? ""}${value}\n` : value);
      }
      yield fields;
    }
    if (rest.length > maxEventLength) throw transport.cut("an event is over the limit of 1 MiB");
  }
}
