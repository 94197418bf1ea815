import { once } from "node:events";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Unavailable } from "../src/index.js";
import { sleep } from "../src/sleep.js";
import { FORBIDDEN, left, start, TABLE_DOWN, THROTTLED } from "./support.js";

vi.mock("../src/sleep.js", () => ({ sleep: vi.fn() }));
beforeEach(() => void vi.mocked(sleep).mockReset());
afterEach(() => void vi.useRealTimers());

const POLICY = "limits: {rpm: {rate: 10/min}, tpm: {unit: tokens, rate: 100/min}}";

test("a plain acquire is retried if no connection was made, and has no key", async () => {
  const { weir, relay, port, seen } = await start(POLICY);
  relay.close();
  vi.mocked(sleep).mockImplementationOnce(async () => void (await once(relay.listen(port, "127.0.0.1"), "listening")));
  await weir.acquire("a", "chat");
  expect(sleep).toHaveBeenCalledTimes(1);
  expect(seen).toHaveLength(1);
  expect(seen[0]?.headers).not.toHaveProperty("idempotency-key");
});

test("a failed TLS handshake sent nothing, so it is retried", async () => {
  const { dev, port } = await start(POLICY);
  await expect(dev.client({ url: `https://127.0.0.1:${port}` }).acquire("a")).rejects.toThrow(Unavailable);
  expect(sleep).toHaveBeenCalledTimes(2);
});

test("a plain acquire or record that may have arrived is not sent again, on a new connection or a kept one", async () => {
  const { weir, faults, routes } = await start(POLICY);
  faults.push("lose-reply", () => {}, "lose-reply", "lose-reply");
  await expect(weir.acquire("a", "chat")).rejects.toThrow(Unavailable);
  await weir.check("a", "chat");
  await expect(weir.acquire("a", "chat")).rejects.toThrow(Unavailable);
  await expect(weir.record("a", "chat")).rejects.toThrow(Unavailable);
  expect(routes()).toEqual(["acquire", "check", "acquire", "record"]);
  expect((await left(weir)).rpm).toBe(7);
});

test("a plain acquire that times out is not sent again", async () => {
  const { weir, faults, relay } = await start(POLICY, { timeoutMs: 700 });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  faults.push("hang");
  const outcome = weir.acquire("a", "chat").catch((error) => error);
  await once(relay, "request");
  vi.advanceTimersByTime(700);
  expect(await outcome).toMatchObject({ name: "Unavailable", message: expect.stringContaining("700 ms") });
  expect(sleep).not.toHaveBeenCalled();
});

test("with a key, a lost answer is asked for again and charged once", async () => {
  const { weir, faults } = await start(POLICY);
  faults.push("lose-reply", THROTTLED);
  expect(await weir.acquire("a", "chat", {}, { idempotencyKey: "заказ 1" })).toMatchObject({ replayed: true });
  expect((await left(weir)).rpm).toBe(9);
});

test("a settlement and a top-up are retried, and count once", async () => {
  const { weir, faults } = await start(POLICY);
  await weir.lease("a", "chat", { tokens: 10 }, (lease) => {
    lease.consumed({ tokens: 30 });
    faults.push(TABLE_DOWN, "lose-reply");
  });
  faults.push("lose-reply");
  await weir.topUp("a", "chat", "tpm", 5);
  expect((await left(weir)).tpm).toBe(75);
});

test("retries end, and a settlement that never arrives is a warning that keeps the result", async () => {
  const { weir, faults, routes, warnings } = await start(POLICY);
  const result = await weir.lease("a", "chat", (lease) => {
    lease.consumed({ tokens: 30 });
    faults.push(...Array(20).fill(TABLE_DOWN));
    return "done";
  });
  expect(result).toBe("done");
  expect(routes()).toEqual(["acquire", "settle", "settle", "settle", "settle"]);
  expect(warnings).toMatchObject([{ message: expect.stringContaining("not settled") }]);
});

test("the gateway's 429 and 403 are not refusals", async () => {
  const { weir, faults, seen } = await start(POLICY);
  faults.push(THROTTLED, FORBIDDEN, { status: 200, body: "<html>" });
  const acquire = () => weir.acquire("a", "chat", {}, { maxWaitMs: 9000 });
  await expect(acquire()).rejects.toMatchObject({ name: "Unavailable", status: 429 });
  await expect(acquire()).rejects.toMatchObject({ name: "WeirError", status: 403, code: undefined });
  await expect(acquire()).rejects.toMatchObject({ name: "WeirError", status: 200 });
  expect(seen).toHaveLength(3);
});

test("onUnavailable admits when Weir is not reached, but not past a wrong grant or Weir's own 503", async () => {
  const { weir, faults, routes, warnings } = await start(POLICY, { onUnavailable: "allow" });
  faults.push({ status: 502, body: "Bad Gateway" }, FORBIDDEN, TABLE_DOWN);
  const decision = await weir.lease("a", "chat", (lease) => {
    lease.consumed({ tokens: 1 });
    return lease.decision;
  });
  expect(decision).toMatchObject({ allowed: true, degraded: true, limits: [], headers: {} });
  expect(routes()).toEqual(["acquire"]);
  expect(warnings).toMatchObject([{ cause: { status: 502 } }]);
  await expect(weir.acquire("a")).rejects.toMatchObject({ status: 403 });
  await expect(weir.acquire("a")).rejects.toMatchObject({ name: "Unavailable", code: "unavailable" });
});

test("acquires that queued for a kept connection are not sent again either", async () => {
  const { weir, faults, seen } = await start(POLICY);
  faults.push(...Array(64).fill(THROTTLED), ...Array(200).fill("lose-reply"));
  await Promise.allSettled(Array.from({ length: 80 }, () => weir.acquire("a")));
  expect(seen).toHaveLength(80);
});

test("a key that is made up is kept for the retries, and one that is no header is refused", async () => {
  const { weir, faults } = await start(POLICY);
  faults.push("lose-reply");
  await weir.record("a", "chat", {}, { idempotencyKey: true });
  await weir.record("a", "chat", {}, { idempotencyKey: true });
  expect((await left(weir)).rpm).toBe(8);
  for (const idempotencyKey of ["", " a", "a\r\nb"]) {
    await expect(weir.acquire("a", "chat", {}, { idempotencyKey })).rejects.toThrow(/idempotencyKey/);
  }
});
