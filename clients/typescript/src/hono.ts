/** Weir as Hono middleware. */

import type { IncomingMessage, ServerResponse } from "node:http";
import type { UnderlyingSource } from "node:stream/web";
import type { Context, MiddlewareHandler } from "hono";
import type { Lease, Weir } from "./index.js";
import { type AddressOptions, addressKey } from "./web/address.js";
import { admit, type Rule } from "./web/admit.js";
import { closing } from "./web/closing.js";
import { type GatewayEvent, sourceIp } from "./web/gateway.js";

export type { AddressOptions };
export type LimitOptions = Rule<[context: Context]>;

/** What `@hono/node-server` and `hono/aws-lambda` put in `c.env`. */
interface Bindings {
  incoming?: IncomingMessage;
  outgoing?: ServerResponse;
  event?: GatewayEvent;
}

const bindings = (c: Context): Bindings => c.env ?? {};

/** Answers a refusal, or puts the lease in `c.var.lease` and holds it until the response's body ends. */
export function limit(weir: Weir, options: LimitOptions): MiddlewareHandler<{ Variables: { lease: Lease } }> {
  return async (c, next) => {
    const { incoming, outgoing } = bindings(c);
    // Node's events also tell of a body that outer middleware dropped.
    const closed = incoming && outgoing ? closing(incoming, outgoing) : c.req.raw.signal;
    const outcome = await admit(weir, options, [c], closed);
    if (!outcome.admitted) return c.body(outcome.body, outcome.status as 429, outcome.headers);

    c.set("lease", outcome.lease);
    try {
      await next();
      for (const [name, value] of Object.entries(outcome.headers)) {
        if (!c.res.headers.has(name)) c.header(name, value);
      }
      const { body, status } = c.res;
      const failed = status >= 500;
      // Hono drops the body of a HEAD without reading or cancelling it.
      if (body === null || c.req.method === "HEAD") return await outcome.end(failed);
      c.res = new Response(
        followed(body, closed, (broke) => outcome.end(failed || broke)),
        c.res,
      );
    } catch (error) {
      await outcome.end(true);
      throw error;
    }
    return undefined;
  };
}

/** The same bytes. It closes only after `end`, since Lambda freezes a process once its response is whole. */
function followed(
  body: ReadableStream<Uint8Array>,
  closed: AbortSignal,
  end: (broke: boolean) => Promise<void>,
): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  const cancel = async (reason?: unknown) => {
    // Not awaited: a source that is slow to stop must not keep the slot.
    reader.cancel(reason).catch(() => undefined);
    await end(false);
  };
  if (closed.aborted) void cancel();
  closed.addEventListener("abort", () => void cancel(), { once: true });
  const source: UnderlyingSource<Uint8Array> = {
    async pull(controller) {
      const chunk = await reader.read().catch(async (error: unknown) => {
        await end(true);
        throw error;
      });
      if (!chunk.done) return controller.enqueue(chunk.value);
      await end(false);
      controller.close();
    },
    cancel,
  };
  // Reading two ahead reaches the end of a plain body even if nobody reads it.
  return new ReadableStream(source, { highWaterMark: 2 });
}

export interface HonoAddressOptions extends AddressOptions {
  /** Gives the connection's address, under an adapter other than `@hono/node-server` and `hono/aws-lambda`. */
  peer?: (c: Context) => string | undefined;
}

function peerOf(c: Context): string | undefined {
  const { incoming, event } = bindings(c);
  return event === undefined ? incoming?.socket.remoteAddress : sourceIp(event);
}

/** A key by the visitor's address. */
export function byAddress({ peer = peerOf, ...options }: HonoAddressOptions = {}): (c: Context) => string | undefined {
  const key = addressKey(options);
  return (c) => key(peer(c), c.req.header("x-forwarded-for"));
}
