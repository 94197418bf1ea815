import { EventEmitter } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";

/** Aborts once a response is sent, or its client has gone. */
export function closing({ socket }: IncomingMessage, response: ServerResponse): AbortSignal {
  if (response.destroyed || socket.destroyed) return AbortSignal.abort();
  const closed = new AbortController();
  const close = () => closed.abort();
  response.once("finish", close).once("close", close);
  // A pipelined response that still waits for its turn is never told of a hang-up. Adapters' sockets can be stand-ins.
  if (socket instanceof EventEmitter) {
    socket.once("close", close);
    closed.signal.addEventListener("abort", () => socket.off("close", close));
  }
  return closed.signal;
}
