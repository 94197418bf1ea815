/** Tests the bundle that `sam build` made, against `weir dev`. */

import assert from "node:assert/strict";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import type { APIGatewayProxyEventV2 as Event } from "aws-lambda";
import { SignJWT } from "jose";
import { DevServer } from "weir-client/testing";

const dev = await DevServer.start(new URL("../policy.yaml", import.meta.url), { clock: "2027-03-01T10:00:20Z" });
after(() => dev.stop());
Object.assign(process.env, {
  WEIR_URL: dev.url,
  WEIR_NAMESPACE: "default",
  SESSION_KEY: "k".repeat(64),
  DEMO_PASSWORD: "right",
});

// As on Lambda, the bundle runs with no node_modules or package.json above it.
const task = mkdtempSync(join(tmpdir(), "shop-"));
after(() => rmSync(task, { recursive: true }));
cpSync(new URL("../.aws-sam/build/Shop", import.meta.url), task, { recursive: true });
const { handler }: typeof import("../src/handler.js") = createRequire(import.meta.url)(join(task, "handler.js"));

function post(path: string, sourceIp: string, rest: Partial<Event> = {}) {
  const event = { version: "2.0", routeKey: `POST ${path}`, headers: {}, requestContext: { http: { sourceIp } } };
  return handler({ ...event, ...rest } as Event, {});
}

const logIn = (user: unknown, password: string) =>
  post("/login", "192.0.2.1", { body: JSON.stringify({ user, password }) });

async function statuses(count: number, send: (index: number) => Promise<{ statusCode: number }>): Promise<number[]> {
  const replies = await Promise.all(Array.from({ length: count }, (_, index) => send(index)));
  return replies.map((reply) => reply.statusCode).sort();
}

const times = (count: number, status: number) => Array(count).fill(status);

test("an address gets 10 reservations, and then one in 2 s", async () => {
  const reserve = (host: number) => post("/reservations", `2001:db8::${host}`);
  assert.deepEqual(await statuses(11, reserve), [...times(10, 201), 429]);
  await dev.advanceMs(1999);
  assert.deepEqual(await statuses(1, reserve), [429]);
  await dev.advanceMs(1);
  assert.deepEqual(await statuses(2, reserve), [201, 429]);
  assert.equal((await post("/reservations", "2001:db8:0:1::1")).statusCode, 201);
});

test("an account's allowance follows it, and no header that a visitor can write gives another", async () => {
  const reserve = (address: string, headers = {}) => post("/reservations", address, { headers });
  await statuses(10, () => reserve("192.0.2.7"));
  const forged = await new SignJWT({ sub: "account:demo" })
    .setProtectedHeader({ alg: "HS256" })
    .sign(Buffer.from("x".repeat(64)));
  for (const headers of [{ authorization: `Bearer ${forged}` }, { "x-forwarded-for": "203.0.113.1" }]) {
    assert.equal((await reserve("192.0.2.7", headers)).statusCode, 429);
  }

  const session = { authorization: `Bearer ${JSON.parse((await logIn("demo", "right")).body).token}` };
  assert.deepEqual(await statuses(11, (host) => reserve(`192.0.2.${host}`, session)), [...times(10, 201), 429]);
});

test("five wrong passwords lock an account for 15 minutes, and right ones do not count", async () => {
  for (let login = 0; login < 6; login++) assert.equal((await logIn("demo", "right")).statusCode, 200);
  assert.deepEqual(await statuses(7, () => logIn("demo", "wrong")), [...times(5, 401), 429, 429]);
  await dev.advanceMs(15 * 60_000 - 1);
  assert.equal((await logIn("demo", "right")).statusCode, 429);
  assert.equal((await logIn("other", "right")).statusCode, 401);
  await dev.advanceMs(1);
  assert.equal((await logIn("demo", "right")).statusCode, 200);
});

test("a malformed login is answered", async () => {
  assert.equal((await post("/login", "192.0.2.1", { body: "null" })).statusCode, 401);
  assert.equal((await logIn(["demo"], "right")).statusCode, 401);
  assert.equal((await logIn("a".repeat(300), "right")).statusCode, 400);
});
