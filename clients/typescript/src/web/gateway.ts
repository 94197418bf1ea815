/** API Gateway's two payloads. */

/** What both payloads' events share, and the fields that tell them apart. */
export interface GatewayEvent {
  version?: string;
  headers?: Record<string, string | undefined> | null;
  multiValueHeaders?: Record<string, string[] | undefined> | null;
  body?: string | null;
  isBase64Encoded?: boolean;
  requestContext: { http?: { sourceIp: string }; identity?: { sourceIp: string } };
}

export interface GatewayResult {
  statusCode: number;
  headers?: Record<string, string | number | boolean>;
  multiValueHeaders?: Record<string, (string | number | boolean)[]>;
  cookies?: string[];
  body: string;
  isBase64Encoded?: boolean;
}

export function sourceIp({ requestContext }: GatewayEvent): string | undefined {
  return (requestContext.http ?? requestContext.identity)?.sourceIp;
}

/** A request header by any case of its name, with repeats joined by commas as payload 2.0 does. */
export function header(event: GatewayEvent, name: string): string | undefined {
  const values = Object.entries(event.multiValueHeaders ?? event.headers ?? {})
    .filter(([key]) => key.toLowerCase() === name.toLowerCase())
    .flatMap(([, value]) => value ?? []);
  return values.length === 0 ? undefined : values.join(",");
}

/** What the gateway makes of a handler's result. Payload 2.0 takes one with no `statusCode` as the body of a 200. */
export function resultOf(event: GatewayEvent, result: unknown): GatewayResult {
  if (typeof result === "object" && result !== null && "statusCode" in result) {
    const given = result as GatewayResult;
    return { ...given, body: given.body ?? "" };
  }
  if (event.version !== "2.0") throw new TypeError("with payload 1.0, a handler's result needs a statusCode");
  const body = typeof result === "string" ? result : JSON.stringify(result ?? null);
  return { statusCode: 200, headers: { "content-type": "application/json" }, body };
}

/** Adds the headers that the result does not have already. */
export function withHeaders(result: GatewayResult, headers: Record<string, string>): GatewayResult {
  const own = Object.keys({ ...result.headers, ...result.multiValueHeaders }).map((name) => name.toLowerCase());
  const added = Object.entries(headers).filter(([name]) => !own.includes(name.toLowerCase()));
  return { ...result, headers: { ...Object.fromEntries(added), ...result.headers } };
}
