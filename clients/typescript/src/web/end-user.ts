/** Weir's answers, less the ids and figures of other entities, such as a parent. */

import type { Refused } from "../errors.js";
import type { Limit } from "../types.js";

type Headers = Record<string, string>;

/** A header names no entity, so an item stays only if its figures can be nobody else's. */
export function ownHeaders({ headers, limits }: { headers: Headers; limits: Limit[] }, entity: string): Headers {
  if (limits.every((limit) => limit.entity === entity)) return headers;
  // Both fields list the same limits, tightest first.
  const policies = headers["ratelimit-policy"]?.split(", ") ?? [];
  const states = headers.ratelimit?.split(", ") ?? [];
  const own = policies.map((policy, index) => {
    const matches = described(policy + states[index], limits);
    return matches.length > 0 && matches.every((limit) => limit.entity === entity);
  });
  const stays = (name: string) => name === "retry-after" || (own[0] && name.startsWith("x-ratelimit-"));
  const kept = Object.fromEntries(Object.entries(headers).filter(([name]) => stays(name)));
  if (!own.includes(true)) return kept;
  const field = (items: string[]) => items.filter((_, index) => own[index]).join(", ");
  return { ...kept, "ratelimit-policy": field(policies), ratelimit: field(states) };
}

function described(item: string, limits: Limit[]): Limit[] {
  const [, name, capacity, remaining] = /^"(.*?)".*?;q=(\d+).*?;r=(\d+)/.exec(item) ?? [];
  return limits.filter(
    (limit) =>
      limit.name === name &&
      Math.floor(limit.capacity) === Number(capacity) &&
      Math.max(0, Math.floor(limit.remaining)) === Number(remaining),
  );
}

/** Of a 429 or a 402. The wait and the names of the limits that refuse are still the whole decision's. */
export function ownBody(refused: Refused, entity: string): string {
  const others = refused.limits.filter((limit) => limit.entity !== entity);
  if (others.length === 0) return refused.body;
  const body = { ...JSON.parse(refused.body), limits: refused.limits.filter((limit) => limit.entity === entity) };
  if (others.some((limit) => limit.exceeded && !limit.soft && !limit.shadow)) body.detail = "a shared limit is used up";
  return JSON.stringify(body);
}
