import type { Limit } from "./types.js";

/** A call failed. `status` is set if something answered, and `code` if that was Weir. */
export class WeirError extends Error {
  override name = "WeirError";
  readonly status: number | undefined;
  readonly code: string | undefined;

  constructor(message: string, details: { status?: number; code?: string; cause?: unknown } = {}) {
    super(message, "cause" in details ? { cause: details.cause } : undefined);
    this.status = details.status;
    this.code = details.code;
  }
}

/** No decision came: the network, the gateway or Weir's table failed. */
export class Unavailable extends WeirError {
  override name = "Unavailable";
}

export interface Problem {
  code: string;
  detail: string;
  retry_after_ms?: number;
  limits?: Limit[];
}

/** Weir said no: 429 for not yet, 402 for used up, 403 for a blocked or disabled entity. */
export class Refused extends WeirError {
  override name = "Refused";
  declare readonly status: 402 | 403 | 429;
  declare readonly code: string;
  /** When a retry can pass. Undefined if no wait helps. */
  readonly retryAfterMs: number | undefined;
  readonly limits: Limit[];
  /** `Retry-After` and the rate limit headers, in lower case, to pass on to your own caller. */
  readonly headers: Record<string, string>;
  /** Weir's answer as it came, in `application/problem+json`. */
  readonly body: string;

  constructor(status: number, problem: Problem, headers: Record<string, string>, body: string) {
    super(problem.detail, { status, code: problem.code });
    this.retryAfterMs = status === 429 ? problem.retry_after_ms : undefined;
    this.limits = problem.limits ?? [];
    this.headers = headers;
    this.body = body;
  }
}
