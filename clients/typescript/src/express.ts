/** Weir as Express middleware. */

import type { NextFunction, Request, RequestHandler, Response } from "express";
import type { Lease, Weir } from "./index.js";
import { type AddressOptions, addressKey } from "./web/address.js";
import { admit, type Rule } from "./web/admit.js";
import { closing } from "./web/closing.js";

export type { AddressOptions };
export type LimitOptions = Rule<[request: Request, response: Response]>;

declare global {
  namespace Express {
    interface Locals {
      /** Set by Weir's `limit`. */
      lease: Lease;
    }
  }
}

/** Answers a refusal, or puts the lease in `response.locals.lease` and holds it until the response closes. */
export function limit(weir: Weir, options: LimitOptions): RequestHandler {
  async function handle(request: Request, response: Response, next: NextFunction): Promise<void> {
    const closed = closing(request, response);
    const outcome = await admit(weir, options, [request, response], closed);
    if (outcome.admitted) {
      if (closed.aborted) return outcome.lease.release();
      closed.addEventListener("abort", () => void outcome.end(response.statusCode >= 500));
      response.locals.lease = outcome.lease;
      response.set(outcome.headers);
      next();
    } else if (!closed.aborted) {
      response.status(outcome.status).set(outcome.headers).send(Buffer.from(outcome.body));
    }
  }
  // Express 4 does not watch a middleware's promise.
  return (request, response, next) => void handle(request, response, next).catch(next);
}

/** A key by the visitor's address. Express's own `trust proxy` setting plays no part. */
export function byAddress(options?: AddressOptions): (request: Request) => string | undefined {
  const key = addressKey(options);
  return (request) => key(request.socket.remoteAddress, request.get("x-forwarded-for"));
}
