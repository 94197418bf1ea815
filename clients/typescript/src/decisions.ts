import { type Amounts, exactAmounts } from "./amounts.js";
import { Refused, Unavailable, WeirError } from "./errors.js";
import type { HttpReply } from "./http.js";
import { limitHeaders } from "./replies.js";
import { milliseconds, type Settings } from "./settings.js";
import type { Transport } from "./transport.js";
import type { Decision, Renewal } from "./types.js";

/** Another request that is charged with the first, or not at all. Its entity and resource default to the first's. */
export interface Also {
  entity?: string;
  resource?: string;
  consume?: Amounts;
}

export interface CheckOptions {
  also?: readonly Also[];
}

export interface RecordOptions extends CheckOptions {
  /** Makes the call safe to repeat, so it is retried after any failure. It costs a transaction. `true` makes one up. */
  idempotencyKey?: string | boolean;
}

export interface AcquireOptions extends RecordOptions {
  /** How long to wait out 429s, in all. By default 0. */
  maxWaitMs?: number;
  /** How long the lease can be settled for without a renewal, rounded up to seconds. By default an hour. */
  leaseTtlMs?: number;
  /** Gives up. Whatever was admitted meanwhile is given back. */
  signal?: AbortSignal;
}

export interface SettleOptions {
  /** The true totals of the requests in `also`, by position. */
  also?: readonly Amounts[];
}

function requestBody(
  entity: string,
  resource: string | undefined,
  amounts: Amounts | undefined,
  also?: readonly Also[],
) {
  const others = also?.map((other) => ({ ...other, consume: exactAmounts(other.consume) }));
  return { entity, resource, consume: exactAmounts(amounts), also: others };
}

function decisionIn(reply: HttpReply): Decision {
  const decision = JSON.parse(reply.body);
  if (typeof decision.allowed !== "boolean") throw new WeirError("the answer is not a decision: is the URL Weir's?");
  return { ...decision, headers: limitHeaders(reply) };
}

/** The calls that decide and settle, one for each route. */
export class Decisions {
  protected readonly transport: Transport;
  readonly #settings: Settings;

  constructor(settings: Settings, transport: Transport) {
    this.#settings = settings;
    this.transport = transport;
  }

  /** Charges a request, or throws `Refused`. Nothing renews or settles it: for that, use `lease`. */
  async acquire(entity: string, resource?: string, amounts?: Amounts, options: AcquireOptions = {}): Promise<Decision> {
    const { also, idempotencyKey, leaseTtlMs, signal } = options;
    const ttl = leaseTtlMs === undefined ? undefined : Math.ceil(milliseconds("leaseTtlMs", leaseTtlMs, 1) / 1000);
    const body = { ...requestBody(entity, resource, amounts, also), lease_ttl_s: ttl };
    const { clock, warn } = this.#settings;
    // Time on the wire does not count against the first wait, or 1000 could never cover a wait of a second.
    let left = milliseconds("maxWaitMs", options.maxWaitMs ?? 0, 0);
    const deadline = clock.now() + left;
    for (;;) {
      signal?.throwIfAborted();
      try {
        // The signal does not cut the call short, because only its answer has the lease that undoes it.
        const decision = await this.#admit(body, idempotencyKey);
        // Under the caller's own key, its next try gets this same lease.
        if (signal?.aborted && typeof idempotencyKey !== "string") await this.release(decision.lease).catch(warn);
        signal?.throwIfAborted();
        return decision;
      } catch (error) {
        const wait = error instanceof Refused ? error.retryAfterMs : undefined;
        if (!wait || wait > left) throw error;
        await clock.sleep(wait, signal);
        left = deadline - clock.now();
      }
    }
  }

  /** Says what `acquire` would, and charges nothing. Where that would be a 429, `allowed` is false. */
  async check(entity: string, resource?: string, amounts?: Amounts, options: CheckOptions = {}): Promise<Decision> {
    const body = requestBody(entity, resource, amounts, options.also);
    return decisionIn(await this.transport.send({ method: "POST", route: "check", body, repeatable: true }));
  }

  /** Charges for work already done, whatever the balance. */
  async record(entity: string, resource?: string, amounts?: Amounts, options: RecordOptions = {}): Promise<void> {
    const { also, idempotencyKey } = options;
    const body = requestBody(entity, resource, amounts, also);
    await this.transport.send({ method: "POST", route: "record", body, idempotencyKey, repeatable: false });
  }

  /** Corrects a decision's `lease` to the true totals, and frees what it holds. A degraded one has none to settle. */
  async settle(lease: string | undefined, consumed?: Amounts, options: SettleOptions = {}): Promise<void> {
    const also = options.also?.map((amounts) => ({ consumed: exactAmounts(amounts) }));
    const body = { lease, consumed: exactAmounts(consumed), also };
    if (lease !== undefined) await this.transport.send({ method: "POST", route: "settle", body, repeatable: true });
  }

  /** Gives a lease's whole charge back. */
  async release(lease: string | undefined): Promise<void> {
    if (lease !== undefined)
      await this.transport.send({ method: "POST", route: "release", body: { lease }, repeatable: true });
  }

  /** Starts a lease's holds and its own time afresh. */
  async renew(lease: string): Promise<Renewal> {
    const reply = await this.transport.send({ method: "POST", route: "renew", body: { lease }, repeatable: true });
    return JSON.parse(reply.body);
  }

  async #admit(body: object, idempotencyKey: RecordOptions["idempotencyKey"]): Promise<Decision> {
    try {
      return decisionIn(
        await this.transport.send({ method: "POST", route: "acquire", body, idempotencyKey, repeatable: false }),
      );
    } catch (error) {
      // Weir's own 503 stands: the policy has chosen it, or a flood has caused it.
      const unreached = error instanceof Unavailable && error.code === undefined;
      if (!unreached || this.#settings.onUnavailable !== "allow") throw error;
      this.#settings.warn(new WeirError(`a request was admitted without a decision: ${error}`, { cause: error }));
      const now = new Date().toISOString();
      return { allowed: true, degraded: true, retry_after_ms: 0, checked_at: now, limits: [], headers: {} };
    }
  }
}
