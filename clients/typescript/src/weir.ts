import { parse } from "lossless-json";
import { type Amount, type Amounts, exact } from "./amounts.js";
import { Decisions } from "./decisions.js";
import { WeirError } from "./errors.js";
import { Lease, type LeaseOptions } from "./lease.js";
import { oneOf, type Settings, settingsFrom, type WeirOptions } from "./settings.js";
import { type Call, type Query, Transport } from "./transport.js";
import type { Alert, Balances, Block, Entity, EntityChange, Page, Patch, TopUp, UsagePage, UsageRow } from "./types.js";

export interface TopUpOptions {
  /** `reset` (the default) lasts until the quota's next reset. `never` and a time give credit. */
  expires?: "reset" | "never" | Date | (string & {});
  /** Such as an order's id, so that your own repeat adds nothing. By default a random one, for the retries. */
  idempotencyKey?: string;
}

export interface BlockOptions {
  /** By default it lasts until it is lifted. */
  until?: Date | string;
  reason?: string;
}

export type EntitiesQuery = {
  parent?: string;
  prefix?: string;
  /** Also lists entities without a record that have usage in this many UTC days, marked `no_record`. */
  usageDays?: number;
  pageSize?: number;
};

export type UsageQuery = {
  entity?: string;
  resource?: string;
  window?: "hour" | "day" | "month" | "billing" | "total";
  tz?: string;
  from?: Date | string;
  to?: Date | string;
  pageSize?: number;
};

// Weir itself allows the slowest of the administering routes 10 s.
const ADMIN_TIMEOUT_MS = 12_000;

const EVERYONE = Symbol("everyone");

type Work<T> = (lease: Lease) => T | Promise<T>;

/** A client for one namespace. Make one and share it: it keeps its connections. */
export class Weir extends Decisions {
  /** The entity of a block on all entities. It is not `undefined`, or a missing id would block everyone. */
  static readonly EVERYONE: typeof EVERYONE = EVERYONE;
  readonly #settings: Settings;
  /** Reports a failure that cannot be thrown to `onWarning`. */
  readonly warn: (error: Error) => void;

  constructor(options: WeirOptions = {}) {
    if (typeof options !== "object") throw new TypeError("Weir takes options, such as { url }");
    const settings = settingsFrom(options);
    super(settings, new Transport(settings));
    this.#settings = settings;
    this.warn = settings.warn;
  }

  /** Runs `work` if the request is admitted, and settles when it returns or throws. Otherwise it throws `Refused`. */
  lease<T>(entity: string, resource: string, work: Work<T>): Promise<T>;
  lease<T>(entity: string, resource: string, amounts: Amounts, work: Work<T>): Promise<T>;
  lease<T>(entity: string, resource: string, amounts: Amounts, options: LeaseOptions, work: Work<T>): Promise<T>;
  async lease<T>(entity: string, resource: string, ...rest: unknown[]): Promise<T> {
    const work = rest.pop();
    if (typeof work !== "function") throw new TypeError("lease() takes a function last; without one, use open()");
    const lease = await this.open(entity, resource, ...(rest as [Amounts?, LeaseOptions?]));
    let result: T;
    try {
      result = await work(lease);
    } catch (error) {
      await lease.fail();
      throw error;
    }
    await lease.end();
    return result;
  }

  /** A lease that lasts until you call its `end` or `fail`, or leave the scope of its `await using`. */
  async open(entity: string, resource?: string, amounts?: Amounts, options: LeaseOptions = {}): Promise<Lease> {
    oneOf("onError", options.onError ?? "charge", ["charge", "refund"]);
    return new Lease(this, await this.acquire(entity, resource, amounts, options), amounts, options, this.#settings);
  }

  /** An entity's record, or undefined if it has none. */
  async getEntity(id: string): Promise<Entity | undefined> {
    try {
      return await this.#get("entity", { id });
    } catch (error) {
      if (error instanceof WeirError && error.code === "not-found") return undefined;
      throw error;
    }
  }

  /** Creates or replaces a record. */
  putEntity(id: string, record: Entity = {}): Promise<EntityChange> {
    return this.#send({ method: "PUT", route: "entity", query: { id }, body: record, repeatable: true });
  }

  /** Changes the keys that are named, such as `plan`. `null` removes one. It creates a missing record. */
  patchEntity(id: string, patch: Patch<Entity>): Promise<EntityChange> {
    return this.#send({ method: "PATCH", route: "entity", query: { id }, body: patch, repeatable: true });
  }

  /** Moves an entity to a plan, or with `null` off its own, and keeps the rest of its record. */
  async setPlan(id: string, plan: string | null): Promise<EntityChange> {
    if (plan === undefined) throw new TypeError("setPlan() needs a plan, or null for none");
    return this.patchEntity(id, { plan });
  }

  deleteEntity(id: string): Promise<EntityChange> {
    return this.#send({ method: "DELETE", route: "entity", query: { id }, repeatable: false });
  }

  /** Every record, one entity's children, or those whose id starts with `prefix`. */
  entities(query: EntitiesQuery = {}): AsyncGenerator<Entity & { id: string; no_record?: boolean }> {
    const { usageDays, ...filters } = query;
    return items(this.#pages("entities", { ...filters, usage_days: usageDays }));
  }

  /** Adds to a limit. A negative amount takes credit back. */
  async topUp(
    entity: string,
    resource: string,
    limit: string,
    amount: Amount,
    options: TopUpOptions = {},
  ): Promise<TopUp> {
    const { expires, idempotencyKey = true } = options;
    const body = { entity, resource, limit, amount: exact("amount", amount), expires };
    return this.#send({ method: "POST", route: "top-up", body, idempotencyKey, repeatable: true });
  }

  /** Fills the named limits of a bucket, or all of them. */
  async reset(entity: string, resource?: string, { limits }: { limits?: readonly string[] } = {}): Promise<void> {
    await this.#send({ method: "POST", route: "reset", body: { entity, resource, limits }, repeatable: false });
  }

  /** Refuses an entity's requests with 403, on one resource or all, whatever the policy says. */
  async block(entity: string | typeof EVERYONE, resource?: string, options: BlockOptions = {}): Promise<void> {
    const body = { ...options, ...scope(entity, resource) };
    await this.#send({ method: "POST", route: "block", body, repeatable: true });
  }

  /** Lifts the block on exactly this entity and resource, and says whether there was one. */
  async unblock(entity: string | typeof EVERYONE, resource?: string): Promise<boolean> {
    const call = { method: "POST", route: "unblock", body: scope(entity, resource), repeatable: false } as const;
    return (await this.#send<{ removed: boolean }>(call)).removed;
  }

  /** The blocks in force. */
  blocks(query: { pageSize?: number } = {}): AsyncGenerator<Block> {
    return items(this.#pages("blocks", query));
  }

  /** What an entity has left, on all its resources. */
  balances(entity: string): Promise<Balances> {
    return this.#get("balances", { entity });
  }

  /** What was charged, oldest first. */
  usage(query: UsageQuery = {}): AsyncGenerator<UsageRow> {
    return items(this.usagePages(query));
  }

  /** The same by pages, which say whether they are `complete`. */
  usagePages(query: UsageQuery = {}): AsyncGenerator<UsagePage> {
    return this.#pages("usage", query, (body) => parse(body, null, (digits) => digits));
  }

  /** The thresholds that were crossed, newest first. */
  alerts(query: { entity?: string; pageSize?: number } = {}): AsyncGenerator<Alert> {
    return items(this.#pages("alerts", query));
  }

  /** Closes the idle connections. They never keep a process running, so this is optional. */
  close(): void {
    this.transport.close();
  }

  async #send<T>(call: Call, read: (body: string) => unknown = JSON.parse): Promise<T> {
    return read((await this.transport.send({ ...call, leastTimeoutMs: ADMIN_TIMEOUT_MS })).body) as T;
  }

  #get<T>(route: string, query: Query, read?: (body: string) => unknown): Promise<T> {
    return this.#send({ method: "GET", route, query, repeatable: true }, read);
  }

  async *#pages<P extends Page<unknown>>(
    route: string,
    { pageSize, ...filters }: Query,
    read?: (body: string) => unknown,
  ): AsyncGenerator<P> {
    let cursor: string | undefined;
    do {
      const page: P = await this.#get(route, { ...filters, limit: pageSize, cursor }, read);
      cursor = page.next ?? undefined;
      yield page;
    } while (cursor !== undefined);
  }
}

async function* items<T>(pages: AsyncIterable<Page<T>>): AsyncGenerator<T> {
  for await (const page of pages) yield* page.items;
}

function scope(entity: string | typeof EVERYONE, resource: string | undefined): object {
  if (entity === EVERYONE) return { resource };
  if (typeof entity !== "string") throw new TypeError("a block needs an entity's id, or Weir.EVERYONE");
  return { entity, resource };
}
