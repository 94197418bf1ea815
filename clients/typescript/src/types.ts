// Weir's replies, with the field names of its HTTP API. Times are RFC 3339.

/** One limit, as a decision or a balance shows it. */
export interface Limit {
  entity: string;
  resource: string;
  name: string;
  source: "entity_resource" | "entity" | "plan_resource" | "plan" | "resource" | "top";
  unit: string;
  capacity: number;
  requested: number;
  remaining: number;
  exceeded: boolean;
  retry_after_ms: number;
  resets_at?: string;
  credits?: number;
  locked_until?: string;
  shadow?: boolean;
  soft?: boolean;
  bypassed?: boolean;
}

export interface Decision {
  allowed: boolean;
  retry_after_ms: number;
  checked_at: string;
  limits: Limit[];
  /** `Retry-After` and the rate limit headers, in lower case, to pass on to your own caller. */
  headers: Record<string, string>;
  /** Missing if Weir was not reached. */
  policy_revision?: number;
  lease?: string;
  lease_expires_at?: string;
  holds_end_at?: string;
  replayed?: boolean;
  /** Admitted without being counted, because Weir or its table could not be reached. */
  degraded?: boolean;
}

export interface Renewal {
  lease: string;
  lease_expires_at: string;
  holds_end_at?: string;
}

export interface Balances {
  checked_at: string;
  limits: Limit[];
  truncated?: boolean;
}

/** A limit as a policy writes it. */
export interface LimitRule {
  unit?: string;
  rate?: string;
  capacity?: number;
  concurrent?: number;
  timeout?: string;
  rolling?: string;
  reset?: string | string[];
  reset_after?: string;
  tz?: string;
  schedule?: { cron: string; rate?: string; capacity?: number; scale?: number }[];
  lockout?: string;
  alert_at?: string[];
  alert_below?: number[];
  shadow?: boolean;
  soft?: boolean;
}

export interface Rules {
  limits?: Record<string, LimitRule | null>;
  prices?: Record<string, Record<string, string | number | null>>;
  mode?: "enforce" | "disabled" | "bypass";
  cascade?: boolean;
  counts_toward?: string[];
  metered?: boolean;
  prefetch?: boolean;
  shards?: number;
}

export interface Entity extends Rules {
  name?: string;
  plan?: string;
  parent?: string;
  metadata?: Record<string, string>;
  billing?: { day?: number; tz?: string };
  resources?: Record<string, Rules>;
}

/** A JSON merge patch, in which `null` removes a key. */
export type Patch<T> = T extends unknown[] ? T : T extends object ? { [K in keyof T]?: Patch<T[K]> | null } : T;

export interface EntityChange {
  id: string;
  change_count: number;
  changes: { path: string; from?: unknown; to?: unknown }[];
}

export interface Block {
  entity?: string;
  resource?: string;
  until?: string;
  reason?: string;
}

export interface TopUp {
  entity: string;
  resource: string;
  replayed: boolean;
  added?: number;
  remaining?: number;
}

/** Totals are decimal strings, because a sum can have more digits than a `number` holds. */
export interface UsageRow {
  entity: string;
  resource: string;
  start: string;
  end: string;
  consumed: Record<string, string>;
  direct: Record<string, string>;
}

export interface Page<T> {
  items: T[];
  next: string | null;
}

export interface UsagePage extends Page<UsageRow> {
  from: string;
  to: string;
  /** False if Weir can tell that usage is still on its way. */
  complete: boolean;
}

export interface Alert {
  id: string;
  at: string;
  entity: string;
  resource: string;
  limit: string;
  unit: string;
  threshold: string | number;
  remaining: number;
  capacity: number;
  resets_at: string | null;
}
