import { expect, onTestFinished, test, vi } from "vitest";
import { Refused, WeirError } from "../src/index.js";
import { all, left, start } from "./support.js";

test("a 429 has its wait, limits, headers and body, and the wait is enough", async () => {
  const { dev, weir } = await start("limits: {rpm: {rate: 1/min}}");
  expect((await weir.acquire("a", "chat")).headers["x-ratelimit-remaining"]).toBe("0");
  const refusal = await weir.acquire("a", "chat").catch((error) => error);
  expect(refusal).toBeInstanceOf(Refused);
  expect(refusal).toMatchObject({ status: 429, retryAfterMs: 60_000, limits: [{ name: "rpm", exceeded: true }] });
  expect(refusal.headers).toMatchObject({ "retry-after": "60", "ratelimit-policy": '"rpm";q=1;w=60' });
  expect(refusal.headers).not.toHaveProperty("content-length");
  expect(JSON.parse(refusal.body)["violated-policies"]).toEqual(["rpm"]);
  expect(await weir.check("a", "chat")).toMatchObject({ allowed: false, retry_after_ms: 60_000 });
  await dev.advanceMs(60_000);
  expect((await weir.acquire("a", "chat")).allowed).toBe(true);
});

test("402 and 403 are refusals that no wait helps, and other errors are not refusals", async () => {
  const { weir } = await start("limits: {trial: {capacity: 1, reset: never}}");
  const patient = { maxWaitMs: Infinity };
  await weir.block("b");
  await weir.acquire("a", "chat");
  const refused = { name: "Refused", retryAfterMs: undefined };
  await expect(weir.acquire("a", "chat", {}, patient)).rejects.toMatchObject({ ...refused, status: 402 });
  await expect(weir.acquire("b", "chat", {}, patient)).rejects.toMatchObject({ ...refused, status: 403 });
  const mistake = await weir.acquire("c", "chat", { typo: 1 }).catch((error) => error);
  expect(mistake.constructor).toBe(WeirError);
  expect(mistake).toMatchObject({ status: 400, code: "unknown-unit", message: expect.stringContaining("typo") });
});

test("record, settle and release charge what they are told", async () => {
  const { weir } = await start("limits: {tpm: {unit: tokens, rate: 100/min}}");
  await weir.record("a", "chat", { tokens: 5 });
  const first = await weir.acquire("a", "chat", { tokens: 50 });
  const second = await weir.acquire("a", "chat", { tokens: 20 }, { leaseTtlMs: 1500 });
  expect(second.lease_expires_at).toBe("2027-03-01T10:00:02.000Z");
  await weir.settle(first.lease, { tokens: 10 });
  await weir.release(second.lease);
  expect(await left(weir)).toEqual({ tpm: 85 });
});

test("decimals are exact both ways", async () => {
  const { weir } = await start("{decimals: {usd: 9}, limits: {cap: {unit: usd, capacity: 1, reset: never}}}");
  for (const usd of [0.1, "0.2", 1e-9, 0n, "0.0"]) await weir.acquire("a", "chat", { usd });
  expect(await left(weir)).toEqual({ cap: 0.699999999 });
  await expect(weir.acquire("a", "chat", { usd: 0.1 + 0.2 })).rejects.toMatchObject({ status: 400 });
  await expect(weir.acquire("a", "chat", { usd: "0.10000000000000000001" })).rejects.toMatchObject({ status: 400 });
});

test("a total that a float cannot hold is exact", async () => {
  const { dev, weir } = await start("{decimals: {usd: 9}, units: [usd], limits: {rpm: {rate: 100/min}}}");
  for (let i = 0; i < 11; i++) await weir.record("a", "chat", { usd: "999999.999999999" });
  await dev.runStream();
  expect(await all(weir.usage({ entity: "a" }))).toMatchObject([{ consumed: { usd: "10999999.999999989" } }]);
});

test.each([Number.NaN, Infinity, -1, "", "1,5", '1,"x":2', null, undefined])("%s is not an amount", async (tokens) => {
  const { weir, seen } = await start("limits: {tpm: {unit: tokens, rate: 100/min}}");
  await expect(weir.acquire("a", "chat", { tokens: tokens as number })).rejects.toThrow(/^tokens must be/);
  expect(seen).toEqual([]);
});

test("maxWaitMs waits out a refusal that fits, and bounds all the waits together", async () => {
  const { weir, direct, faults, seen } = await start("limits: {rps: {rate: 1/s}}");
  const acquire = (maxWaitMs: number) => weir.acquire("a", "chat", {}, { maxWaitMs });
  await acquire(0);
  await expect(acquire(999)).rejects.toMatchObject({ status: 429 });
  expect((await acquire(1000)).checked_at).toBe("2027-03-01T10:00:01.000Z");

  seen.length = 0;
  faults.push(...Array(9).fill(() => direct.acquire("a", "chat").catch(() => {})));
  await expect(acquire(2500)).rejects.toMatchObject({ status: 429 });
  expect(seen).toHaveLength(3);
});

test("a connection that was idle while the process was frozen is not used", async () => {
  const { weir, relay } = await start("limits: {rpm: {rate: 2/min}}");
  await weir.acquire("a");
  const connected = vi.fn();
  relay.on("connection", connected);
  vi.setSystemTime(Date.now() + 600_000);
  onTestFinished(() => void vi.useRealTimers());
  await weir.acquire("a");
  expect(connected).toHaveBeenCalledOnce();
});

test("calls share a connection", async () => {
  const { weir, relay } = await start("limits: {rpm: {rate: 2/min}}");
  let connections = 0;
  relay.on("connection", () => connections++);
  for (let i = 0; i < 4; i++) await weir.acquire("a", "chat").catch(() => {});
  expect(connections).toBe(1);
});
