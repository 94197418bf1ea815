/** Weir around a Lambda handler, for both of API Gateway's payloads. */

import type { Lease, Weir } from "./index.js";
import { type AddressOptions, addressKey } from "./web/address.js";
import { admit, type Rule } from "./web/admit.js";
import { type GatewayEvent, type GatewayResult, header, resultOf, sourceIp, withHeaders } from "./web/gateway.js";

export type { AddressOptions, GatewayEvent, GatewayResult };
export { header };
export type LimitOptions<Event = GatewayEvent> = Rule<[event: Event]>;

/** Answers a refusal, or calls the handler. The lease is settled before the answer, after which Lambda freezes. */
export function limit<Event extends GatewayEvent = GatewayEvent, Context = unknown>(
  weir: Weir,
  options: LimitOptions<Event>,
  handler: (event: Event, context: Context, lease: Lease) => unknown,
): (event: Event, context: Context) => Promise<GatewayResult> {
  return async (event, context) => {
    const outcome = await admit(weir, options, [event]);
    if (!outcome.admitted) return { statusCode: outcome.status, headers: outcome.headers, body: outcome.body };
    let failed = true;
    try {
      const result = resultOf(event, await handler(event, context, outcome.lease));
      failed = result.statusCode >= 500;
      return withHeaders(result, outcome.headers);
    } finally {
      await outcome.end(failed);
    }
  };
}

/** A key by the visitor's address, starting from the gateway's `sourceIp`. */
export function byAddress(options?: AddressOptions): (event: GatewayEvent) => string | undefined {
  const key = addressKey(options);
  return (event) => key(sourceIp(event), header(event, "x-forwarded-for"));
}
