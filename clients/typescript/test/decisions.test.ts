import { afterAll, beforeAll, expect, test } from "vitest";
import { Refused, type Weir } from "../src/index.js";
import { DevServer } from "../src/testing.js";

let dev: DevServer;
let weir: Weir;
beforeAll(async () => {
  dev = await DevServer.start("limits: {rpm: {rate: 1/min}}");
  weir = dev.client();
});
afterAll(() => dev.stop());

test("a refusal has its wait, limits and headers, and the wait is enough", async () => {
  expect(await weir.lease("a", "chat", (lease) => lease.decision.headers["x-ratelimit-remaining"])).toBe("0");
  const refusal = await weir.acquire("a", "chat").catch((error) => error);
  expect(refusal).toBeInstanceOf(Refused);
  expect(refusal).toMatchObject({ status: 429, retryAfterMs: 60_000, headers: { "retry-after": "60" } });
  await dev.advanceMs(60_000);
  expect((await weir.acquire("a", "chat")).allowed).toBe(true);
});
