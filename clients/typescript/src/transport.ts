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
  idempotencyKey?: string;
  /** Whether doing it twice is the same as doing it once. A call with a key always is. */
  repeatable: boolean;
}

const ATTEMPTS = 3;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;

/** Sends calls: with the token or a signature, and again if that is safe. */
export class Transport {
  readonly #settings: Settings;
  readonly #connections: Connections;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.#connections = new Connections(settings.base);
  }

  async json<T>(call: Call): Promise<T> {
    return JSON.parse((await this.send(call)).body);
  }

  /** Gives a successful reply, or throws a `WeirError`. */
  async send(call: Call): Promise<HttpReply> {
    const request = this.#request(call);
    const repeatable = call.repeatable || call.idempotencyKey !== undefined;
    for (let attempt = 1; ; attempt++) {
      const outcome = await this.#attempt(request);
      if ("error" in outcome) {
        const safe = repeatable || !outcome.maybeSent;
        if (!safe || attempt === ATTEMPTS) throw unreachable(request.url, outcome.error);
        await sleep(pause(attempt));
      } else {
        const error = errorIn(outcome);
        if (!error) return outcome;
        if (!(error instanceof Unavailable) || !repeatable || attempt === ATTEMPTS) throw error;
        await sleep(pause(attempt, outcome.headers["retry-after"]));
      }
    }
  }

  close(): void {
    this.#connections.close();
  }

  async #attempt(request: HttpRequest): Promise<HttpReply | NoReply> {
    const { signer, timeoutMs } = this.#settings;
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
    // Node writes a header as Latin-1, and Weir reads UTF-8.
    if (idempotencyKey !== undefined) headers["idempotency-key"] = Buffer.from(idempotencyKey).toString("latin1");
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

function pause(attempt: number, retryAfter?: string): number {
  const backoff = FIRST_PAUSE_MS * 2 ** (attempt - 1) * (0.5 + Math.random() / 2);
  return Math.min(backoff + (Number(retryAfter) * 1000 || 0), LONGEST_PAUSE_MS);
}

function unreachable(url: URL, cause: NodeJS.ErrnoException): Unavailable {
  // When every address of a host fails, the error has a code but no message.
  return new Unavailable(`Weir did not answer at ${url.origin}: ${cause.message || cause.code}`, { cause });
}
