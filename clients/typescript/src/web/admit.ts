/** What the wrappers share: a request gets either a lease or an answer. */

import { STATUS_CODES } from "node:http";
import { setImmediate } from "node:timers/promises";
import type { Amounts } from "../amounts.js";
import type { Also } from "../decisions.js";
import { Refused, Unavailable, WeirError } from "../errors.js";
import type { Lease, LeaseOptions } from "../lease.js";
import type { Weir } from "../weir.js";
import { ownBody, ownHeaders } from "./end-user.js";

type From<Request extends unknown[], T> = (...request: Request) => T | Promise<T>;

export interface Rule<Request extends unknown[]> extends Pick<LeaseOptions, "maxWaitMs" | "onError"> {
  /** Who is charged. A request with no key gets 401, and one whose key cannot be an id gets 400. */
  key: From<Request, string | null | undefined>;
  /** By default `default`. */
  resource?: string | From<Request, string>;
  /** By default one request. */
  amounts?: Amounts | From<Request, Amounts>;
  /** More requests that are charged with this one, or not at all. */
  also?: readonly Also[] | From<Request, readonly Also[]>;
}

interface Admission {
  admitted: true;
  lease: Lease;
  headers: Record<string, string>;
  /** Ends the lease, once however often it is called. It never rejects. */
  end(failed: boolean): Promise<void>;
}

interface Answer {
  admitted: false;
  status: number;
  headers: Record<string, string>;
  body: string;
}

/** `hungUp` counts only until the decision. Errors that are the application's own mistakes are thrown. */
export async function admit<Request extends unknown[]>(
  weir: Weir,
  rule: Rule<Request>,
  request: Request,
  hungUp?: AbortSignal,
): Promise<Admission | Answer> {
  const entity = await rule.key(...request);
  if (entity === undefined || entity === null || entity === "") {
    return problem(401, "no-key", "the request has no key to be limited by");
  }
  // Checked here, so that a bad id is not admitted while Weir is unreachable.
  if (!isId(entity)) return notAnId("key");
  const { resource: named = "default", maxWaitMs, onError } = rule;
  const resource = typeof named === "function" ? await named(...request) : named;
  if (!isId(resource)) return notAnId("resource");
  const amounts = typeof rule.amounts === "function" ? await rule.amounts(...request) : rule.amounts;
  const also = typeof rule.also === "function" ? await rule.also(...request) : rule.also;
  if (also?.some((other) => other.entity !== undefined && !isId(other.entity))) return notAnId("key");
  if (also?.some((other) => other.resource !== undefined && !isId(other.resource))) return notAnId("resource");

  // An open lease takes its signal for a failure, so a client could read most of a stream and have it refunded.
  const waiting = new AbortController();
  const giveUp = () => waiting.abort();
  if (hungUp?.aborted) giveUp();
  hungUp?.addEventListener("abort", giveUp);
  try {
    const lease = await weir.open(entity, resource, amounts, { also, maxWaitMs, onError, signal: waiting.signal });
    return admission(weir, lease, entity);
  } catch (error) {
    if (waiting.signal.aborted) return problem(499, "hung-up", "the client closed the request");
    return answerTo(weir, error, entity);
  } finally {
    hungUp?.removeEventListener("abort", giveUp);
  }
}

function admission(weir: Weir, lease: Lease, entity: string): Admission {
  return {
    admitted: true,
    lease,
    headers: ownHeaders(lease.decision, entity),
    async end(failed) {
      // Waits a turn, so that a handler which stops on the same event can still say what it consumed.
      await setImmediate();
      await (failed ? lease.fail() : lease.end()).catch(weir.warn);
    },
  };
}

function answerTo(weir: Weir, error: unknown, entity: string): Answer {
  if (error instanceof Refused) {
    // Weir's own words for a 403 or a 422 can name a parent.
    if (error.status === 403) return problem(403, error.code, "access to this resource is disabled");
    return answer(error.status, ownBody(error, entity), ownHeaders(error, entity));
  }
  if (error instanceof Unavailable) {
    // The cause can name Weir's address, so only the log has it.
    weir.warn(error);
    return problem(503, "unavailable", "the rate limiter is not answering", { "retry-after": "1" });
  }
  if (error instanceof WeirError && error.code === "exceeds-capacity") {
    return problem(422, error.code, "a limit on this resource can never hold this request");
  }
  // Express would answer with the error's own status, and so turn a missing policy into the client's 404.
  throw new Error(`Weir could not decide: ${error}`, { cause: error });
}

// A key from a parsed query or body can be any value, whatever its type says.
function isId(id: unknown): boolean {
  return typeof id === "string" && id !== "" && Buffer.byteLength(id) <= 256 && !/[\p{Cc}\p{Cs}]/u.test(id);
}

function notAnId(what: "key" | "resource"): Answer {
  return problem(400, `invalid-${what}`, `the ${what} must be 1 to 256 bytes of UTF-8 without control characters`);
}

function problem(status: number, code: string, detail: string, headers: Record<string, string> = {}): Answer {
  const body = { type: "about:blank", title: STATUS_CODES[status], status, code, detail };
  return answer(status, JSON.stringify(body), headers);
}

function answer(status: number, body: string, headers: Record<string, string>): Answer {
  return { admitted: false, status, body, headers: { ...headers, "content-type": "application/problem+json" } };
}
