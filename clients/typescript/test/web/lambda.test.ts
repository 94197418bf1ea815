import { randomUUID } from "node:crypto";
import type {
  APIGatewayProxyEvent,
  APIGatewayProxyEventV2,
  APIGatewayProxyHandler,
  APIGatewayProxyHandlerV2,
} from "aws-lambda";
import { afterAll, beforeAll, describe, expect, expectTypeOf, test } from "vitest";
import type { Weir } from "../../src/index.js";
import { byAddress, type GatewayEvent, header, limit } from "../../src/lambda.js";
import { DevServer } from "../../src/testing.js";
import { left, POLICY } from "./apps.js";

let dev: DevServer;
let weir: Weir;
beforeAll(async () => {
  dev = await DevServer.start(`${POLICY}  small: {limits: {tpm: {unit: tokens, rate: 10/min}}}`);
  weir = dev.client();
});
afterAll(() => dev.stop());

function payload1(sourceIp: string, headers: Record<string, string[]> = {}): GatewayEvent {
  const last = Object.entries(headers).map(([name, values]) => [name, values.at(-1)]);
  return { headers: Object.fromEntries(last), multiValueHeaders: headers, requestContext: { identity: { sourceIp } } };
}

function payload2(sourceIp: string, headers: Record<string, string[]> = {}): GatewayEvent {
  const joined = Object.entries(headers).map(([name, values]) => [name.toLowerCase(), values.join(",")]);
  return { version: "2.0", headers: Object.fromEntries(joined), requestContext: { http: { sourceIp } } };
}

const ok = () => ({ statusCode: 200, body: "hello" });
const key = (event: GatewayEvent) => header(event, "x-api-key");

describe.each([
  ["1.0", payload1],
  ["2.0", payload2],
])("payload %s", (_, payload) => {
  const from = (id: string) => payload("192.0.2.1", { "X-Api-Key": [id] });

  test("a result gets Weir's headers, and a refusal is Weir's answer", async () => {
    const event = from(randomUUID());
    const handler = limit(weir, { key, resource: "once" }, () => ({ ...ok(), headers: { RateLimit: "mine" } }));
    const admitted = await handler(event, {});
    expect(admitted).toMatchObject({ ...ok(), headers: { RateLimit: "mine", "x-ratelimit-remaining": "0" } });
    expect(admitted.headers).not.toHaveProperty("ratelimit");
    const refused = await handler(event, {});
    expect(refused).toMatchObject({ statusCode: 429, headers: { "retry-after": "60" } });
    expect(JSON.parse(refused.body).code).toBe("quota-exceeded");
  });

  test("a request that cannot be charged is answered", async () => {
    const status = async (event: GatewayEvent, options = {}) =>
      (await limit(weir, { key, resource: "small", ...options }, ok)(event, {})).statusCode;
    expect(await status({ ...payload("192.0.2.1"), headers: null, multiValueHeaders: null })).toBe(401);
    expect(await status(from("\ud800"))).toBe(400);
    expect(await status(from("a"), { key: () => ["a", "b"] })).toBe(400);
    expect(await status(from("a"), { resource: () => "\n" })).toBe(400);
    expect(await status(from("a"), { also: () => [{ entity: "\n" }] })).toBe(400);
    expect(await status(from("a"), { amounts: { tokens: 11 } })).toBe(422);
    expect(await status(from("a"), { also: [{ resource: "empty" }] })).toBe(402);
  });

  test("the lease is settled before the result is returned", async () => {
    const id = randomUUID();
    await limit(weir, { key, resource: "slot" }, async (_event, _context, lease) => {
      expect(await left(weir, id)).toMatchObject({ slots: 0 });
      lease.consumed({ tokens: 7 });
      return ok();
    })(from(id), {});
    expect(await left(weir, id)).toEqual({ slots: 1, calls: 4, tpd: 93 });
  });

  test("an exception and a 5xx are failures", async () => {
    const id = randomUUID();
    const options = { key, resource: "slot", onError: "refund" } as const;
    await expect(limit(weir, options, () => Promise.reject(new Error("broken")))(from(id), {})).rejects.toThrow(
      "broken",
    );
    expect((await limit(weir, options, () => ({ statusCode: 502 }))(from(id), {})).statusCode).toBe(502);
    expect(await left(weir, id)).toEqual({ slots: 1, calls: 5, tpd: 100 });
  });

  test("the address is the gateway's, or else a trusted proxy's", () => {
    const event = payload("10.0.0.1", { "X-Forwarded-For": ["203.0.113.9, 2001:db8::1", "10.0.0.1"] });
    expect(byAddress()(event)).toBe("ip:10.0.0.1");
    expect(byAddress({ trustedProxies: ["10.0.0.0/8"] })(event)).toBe("ip:2001:db8::/64");
  });
});

test("with payload 2.0, a result with no status is the body of a 200", async () => {
  const handler = limit(weir, { key: () => randomUUID(), resource: "once" }, () => ({ seat: 7 }));
  expect(await handler(payload2("192.0.2.1"), {})).toMatchObject({
    statusCode: 200,
    headers: { "content-type": "application/json", "x-ratelimit-limit": "1" },
    body: '{"seat":7}',
  });
  await expect(handler(payload1("192.0.2.1"), {})).rejects.toThrow("statusCode");
});

test("AWS's own types fit", () => {
  const options = { key: byAddress() };
  expectTypeOf(limit(weir, options, (_: APIGatewayProxyEvent) => ok())).toExtend<APIGatewayProxyHandler>();
  expectTypeOf(limit(weir, options, (_: APIGatewayProxyEventV2) => ok())).toExtend<APIGatewayProxyHandlerV2>();
});

const FAMILY = `
entities:
  acme:
    limits:
      rpm: { capacity: 7777, reset: "0 0 1 1 *" }
      pool: { unit: tokens, rate: 4242/day }
  child: { parent: acme, limits: { rpm: { rate: 9999/min }, own: { rate: 50/min } } }
  closed-acme: { mode: disabled }
  orphan: { parent: closed-acme, limits: { own: { rate: 50/min } } }
`;

test("an end user is told nothing of a parent", async () => {
  await using family = await DevServer.start(FAMILY);
  const ask = (id: string, tokens: number) =>
    limit(family.client(), { key: () => id, amounts: { tokens } }, ok)(payload2("192.0.2.1"), {});
  const roomy = await ask("child", 1);
  const tight = await ask("child", 4000);
  const refused = await ask("child", 4000);
  const replies = [roomy, tight, refused, await ask("child", 5000), await ask("orphan", 0)];
  expect(replies.map((reply) => reply.statusCode)).toEqual([200, 200, 429, 422, 403]);
  expect(JSON.stringify(replies)).not.toMatch(/acme|7777|4242/);
  expect(roomy.headers).toMatchObject({ "x-ratelimit-remaining": "49" });
  expect(tight.headers).toMatchObject({ "ratelimit-policy": '"own";q=50;w=60' });
  expect(Number(refused.headers?.["retry-after"])).toBeGreaterThan(60);
  expect(JSON.parse(refused.body).limits).toMatchObject([{ entity: "child" }, { entity: "child" }]);
});
