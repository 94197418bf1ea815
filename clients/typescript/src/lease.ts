/// <reference lib="esnext.disposable" preserve="true" />
import { type Amount, type Amounts, exactAmounts } from "./amounts.js";
import type { AcquireOptions, Decisions, SettleOptions } from "./decisions.js";
import { WeirError } from "./errors.js";
import type { Settings } from "./settings.js";
import type { Decision } from "./types.js";

export interface LeaseOptions extends AcquireOptions {
  /** What a failure costs: what was acquired or last `consumed` (the default), or nothing. Either frees the slot. */
  onError?: "charge" | "refund";
  /** Gives up waiting or, once the lease is open, ends it as failed. */
  signal?: AbortSignal;
}

/** An admitted request, which renews itself until it ends. */
export class Lease implements AsyncDisposable {
  readonly decision: Decision;
  /** True once a renewal came too late, so that the slot may be someone else's. */
  lost = false;
  /** Why the settlement failed, if it did. The estimate then stands. */
  settleError: Error | undefined;
  readonly #weir: Decisions;
  readonly #clock: Settings["clock"];
  readonly #options: LeaseOptions;
  readonly #warn: (error: Error) => void;
  /** The outer request's, then those of `also`. */
  readonly #estimates: Amounts[];
  readonly #totals: Record<string, Amount>[];
  #token: string | undefined;
  #stopRenewing = () => {};
  #ending: Promise<void> | undefined;

  /** Use `weir.lease` or `weir.open`. */
  constructor(
    weir: Decisions,
    decision: Decision,
    amounts: Amounts | undefined,
    options: LeaseOptions,
    { warn, clock }: Settings,
  ) {
    this.decision = decision;
    this.#weir = weir;
    this.#options = options;
    this.#warn = warn;
    this.#clock = clock;
    const requests = [amounts, ...(options.also ?? []).map(({ consume }) => consume)];
    this.#estimates = requests.map((estimate) => ({ ...estimate }));
    this.#totals = requests.map(() => ({}));
    this.#token = decision.lease;
    // A replay has the first answer's times, so how much of them is left is unknown.
    this.#renewIn(decision.replayed ? 0 : renewalPeriod(decision));
    if (options.signal?.aborted) this.#aborted();
    options.signal?.addEventListener("abort", this.#aborted, { once: true });
  }

  /** Sets the true totals so far. Units that were never named keep their estimate. It sends nothing. */
  consumed(amounts: Amounts, { also = [] }: SettleOptions = {}): void {
    const told = [amounts, ...also];
    if (told.length > this.#totals.length) {
      throw new RangeError(
        `also has ${also.length} totals, but the lease has ${this.#totals.length - 1} such requests`,
      );
    }
    for (const totals of told) exactAmounts(totals);
    if (this.#ending) {
      this.#warn(new WeirError("consumed() came after the lease had ended, so it was not charged"));
      return;
    }
    for (const [index, totals] of this.#totals.entries()) Object.assign(totals, told[index]);
  }

  /** Settles the lease. It throws only if Weir rejects the totals. Only the first `end`, `fail` or `release` counts. */
  end(): Promise<void> {
    return this.#finish((token) => this.#settle(token));
  }

  /** Ends the lease as `onError` says. It never throws, so that it cannot hide the failure. */
  fail(): Promise<void> {
    return (this.#options.onError === "refund" ? this.release() : this.end()).catch(this.#warn);
  }

  /** Ends the lease, and gives its whole charge back. */
  release(): Promise<void> {
    return this.#finish((token) => this.#weir.release(token));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.end();
  }

  // Waits a turn, so that work which stops on the same signal can still say what it consumed.
  readonly #aborted = () => void setImmediate(() => this.fail());

  #finish(send: (token: string) => Promise<unknown>): Promise<void> {
    // Only the first caller hears of a failure.
    if (this.#ending) return this.#ending.catch(() => {});
    this.#stopRenewing();
    this.#options.signal?.removeEventListener("abort", this.#aborted);
    this.#ending = this.#send(send);
    return this.#ending;
  }

  async #send(send: (token: string) => Promise<unknown>): Promise<void> {
    try {
      if (this.#token) await send(this.#token);
    } catch (error) {
      this.settleError = error as Error;
      if (isMistake(error)) throw error;
      // The work is done, so its result is worth more than this error.
      this.#warn(new WeirError(`a lease was not settled, so its estimate stands: ${error}`, { cause: error }));
    }
  }

  async #settle(token: string): Promise<void> {
    const [consumed, ...also] = this.#totals;
    // Until it is settled, the caller's own key would be admitted again for nothing.
    const mustSettle = this.decision.holds_end_at !== undefined || typeof this.#options.idempotencyKey === "string";
    const corrected = this.#totals.some((totals, index) => differ(totals, this.#estimates[index]));
    // A settlement is a transaction, so it is left out if it would change nothing.
    if (!corrected && !mustSettle) return;
    try {
      await this.#weir.settle(token, consumed, { also });
    } catch (error) {
      // Totals that Weir rejects must not leave the slot held.
      if (mustSettle && isMistake(error)) await this.#weir.settle(token).catch(this.#warn);
      throw error;
    }
  }

  #renewIn(ms: number): void {
    if (this.#token && !this.#ending) this.#stopRenewing = this.#clock.later(ms, Lease.#renewer(new WeakRef(this)));
  }

  // Weakly, so that a lease which is dropped without being ended does not hold its slot for ever.
  static #renewer(reference: WeakRef<Lease>): () => Promise<void> {
    return async () => {
      const lease = reference.deref();
      if (lease) await lease.#renew();
    };
  }

  async #renew(): Promise<void> {
    const period = renewalPeriod(this.decision);
    try {
      if (this.#token) this.#token = (await this.#weir.renew(this.#token)).lease;
      this.#renewIn(period);
    } catch (error) {
      if (this.#ending) return;
      this.lost = hasCode(error, "lease-expired", "already-settled", "invalid-lease");
      if (!this.lost) this.#renewIn(period / 4);
      this.#warn(new WeirError(`a lease was not renewed: ${error}`, { cause: error }));
    }
  }
}

function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof WeirError && codes.includes(error.code ?? "");
}

function isMistake(error: unknown): boolean {
  return hasCode(error, "invalid-request", "unknown-unit");
}

function differ(totals: Amounts, estimate: Amounts | undefined): boolean {
  return Object.entries(totals).some(([unit, total]) => String(total) !== String(estimate?.[unit]));
}

/** A third of the time until a hold or the lease ends. Both times are Weir's, so this machine's clock may be wrong. */
function renewalPeriod({ checked_at, holds_end_at, lease_expires_at }: Decision): number {
  const ends = [holds_end_at, lease_expires_at].map((time) => (time ? Date.parse(time) : Infinity));
  return (Math.min(...ends) - Date.parse(checked_at)) / 3;
}
