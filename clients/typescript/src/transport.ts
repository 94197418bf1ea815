import { randomUUID } from "node:crypto";
import { stringify } from "lossless-json";
import { Unavailable } from "./errors.js";
import { Connections, type HttpReply, type HttpRequest, type NoReply } from "./http.js";
import { errorIn } from "./replies.js";
import type { Settings } from "./settings.js";
import { sleep } from "./sleep.js";

export type Query = Record<string, string | number | Date | undefined>;

export interface Call {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  route: string;
  query?: Query;
  body?: object;
  /** `true` for a fresh one. */
  idempotencyKey?: string | boolean;
  /** Whether doing it twice is the same as doing it once. A call with a key always is. */
  repeatable: boolean;
  /** For a route that Weir itself allows longer than the client's timeout. */
  leastTimeoutMs?: number;
}

const PAUSES_MS = [50, 250, 1000];

/** Sends calls: with the token or a signature, and again if that is safe. */
export class Transport {
  readonly #settings: Settings;
  readonly #connections: Connections;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.#connections = new Connections(settings.base);
  }

  /** Gives a successful reply, or throws a `WeirError`. */
  async send(call: Call): Promise<HttpReply> {
    const request = this.#request(call);
    const repeatable = call.repeatable || "idempotency-key" in request.headers;
    const pauses = PAUSES_MS.slice(0, repeatable ? 3 : 2);
    let timeoutMs = Math.max(this.#settings.timeoutMs, call.leastTimeoutMs ?? 0);
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      const outcome = await this.#attempt(request, timeoutMs);
      const error = "error" in outcome ? unreachable(request.url, outcome.error) : errorIn(outcome);
      if (!error) return outcome as HttpReply;
      const pause = pauses.shift();
      if (!(error instanceof Unavailable) || pause === undefined) throw error;
      if (!repeatable) {
        // Somebody is waiting for a plain acquire, so its attempts share one timeout.
        timeoutMs = Math.floor(deadline - performance.now() - pause);
        const nothingSent = "error" in outcome && !outcome.maybeSent;
        if (!nothingSent || timeoutMs <= 0) throw error;
      }
      await sleep(pause * (0.5 + Math.random() / 2));
    }
  }

  close(): void {
    this.#connections.closeIdle();
  }

  async #attempt(request: HttpRequest, timeoutMs: number): Promise<HttpReply | NoReply> {
    const { signer } = this.#settings;
    if (!signer) return this.#connections.send(request, timeoutMs);
    const credentials = await signer.credentials();
    const outcome = await this.#connections.send(await signer.sign(request, credentials), timeoutMs);
    // The gateway's own 403 never reached Weir, so any call may go again if the credentials have been replaced.
    const rejected = "status" in outcome && outcome.status === 403 && errorIn(outcome)?.code === undefined;
    if (!rejected || !(await signer.hasOtherThan(credentials))) return outcome;
    return this.#connections.send(await signer.sign(request, await signer.credentials()), timeoutMs);
  }

  #request({ method, route, query = {}, body, idempotencyKey }: Call): HttpRequest {
    const { base, token } = this.#settings;
    const url = new URL(route, base);
    url.search = queryString(query);
    const headers: Record<string, string> = {};
    if (body) headers["content-type"] = "application/json";
    if (token) headers.authorization = `Bearer ${token}`;
    if (idempotencyKey || idempotencyKey === "") headers["idempotency-key"] = keyHeader(idempotencyKey);
    return { method, url, headers, body: body && stringify(body) };
  }
}

// URLSearchParams would write a space as +, which a signature's checker may read as a plus.
function queryString(query: Query): string {
  return Object.entries(query)
    .filter(([, value]) => value !== undefined)
    .map(
      ([name, value]) => `${name}=${encodeURIComponent(value instanceof Date ? value.toISOString() : String(value))}`,
    )
    .join("&");
}

function keyHeader(key: string | true): string {
  if (key === true) return randomUUID();
  if (typeof key !== "string" || !key || key !== key.trim() || /\p{Cc}/u.test(key)) {
    throw new TypeError(
      `idempotencyKey must be true, or printable with no space at either end, not ${JSON.stringify(key)}`,
    );
  }
  // Node writes a header as Latin-1, and Weir reads UTF-8.
  return Buffer.from(key).toString("latin1");
}

function unreachable(url: URL, cause: NodeJS.ErrnoException): Unavailable {
  // When every address of a host fails, the error has a code but no message.
  return new Unavailable(`Weir did not answer at ${url.origin}: ${cause.message || cause.code}`, { cause });
}
