import { afterEach, expect, test, vi } from "vitest";
import { Unavailable, Weir } from "../src/index.js";
import { left, start } from "./support.js";

afterEach(() => void vi.useRealTimers());

const RATES = "rpm: {rate: 10/min}, tpm: {unit: tokens, rate: 100/min}";
const PLAIN = `limits: {${RATES}}`;
const SLOT = `limits: {${RATES}, slots: {concurrent: 1, timeout: 1min}}`;

test("a lease holds its slot, and settles at the last totals", async () => {
  const { weir } = await start(SLOT);
  await weir.lease("a", "chat", { tokens: 50 }, async (lease) => {
    expect(await left(weir)).toEqual({ rpm: 9, tpm: 50, slots: 0 });
    lease.consumed({ tokens: 10 });
    lease.consumed({ tokens: 20 });
    lease.consumed({ requests: 2 });
  });
  expect(await left(weir)).toEqual({ rpm: 8, tpm: 80, slots: 1 });
});

test("a lease with nothing to correct or free is one call", async () => {
  const { weir, routes } = await start(PLAIN);
  await weir.lease("a", "chat", () => {});
  await weir.lease("a", "chat", { tokens: 5 }, (lease) => lease.consumed({ tokens: 5 }));
  expect(routes()).toEqual(["acquire", "acquire"]);
});

test.each([
  [undefined, { rpm: 9, tpm: 93, slots: 1 }],
  ["refund", { rpm: 10, tpm: 100, slots: 1 }],
] as const)("a throw with onError %s frees the slot", async (onError, expected) => {
  const { weir } = await start(SLOT);
  const failure = new Error("the model is down");
  const work = weir.lease("a", "chat", { tokens: 50 }, { onError }, (lease) => {
    lease.consumed({ tokens: 7 });
    throw failure;
  });
  await expect(work).rejects.toBe(failure);
  expect(await left(weir)).toEqual(expected);
});

test("await using ends a lease, and only the first ending counts", async () => {
  const { weir, routes, warnings } = await start(SLOT);
  const opened = await weir.open("a", "chat");
  {
    await using lease = opened;
    lease.consumed({ tokens: 3 });
  }
  opened.consumed({ tokens: 9 });
  await Promise.all([opened.release(), opened.fail(), opened.end()]);
  expect(routes()).toEqual(["acquire", "settle"]);
  expect(await left(weir)).toEqual({ rpm: 9, tpm: 97, slots: 1 });
  expect(warnings).toMatchObject([{ message: expect.stringContaining("after the lease had ended") }]);
});

test("the requests in also are corrected by position", async () => {
  const { weir } = await start(PLAIN);
  await weir.lease("b", "chat", {}, { also: [{ entity: "a", consume: { tokens: 40 } }] }, (lease) => {
    expect(() => lease.consumed({}, { also: [{}, {}] })).toThrow(RangeError);
    lease.consumed({}, { also: [{ tokens: 4 }] });
  });
  expect(await left(weir)).toEqual({ rpm: 9, tpm: 96 });
});

test("totals that Weir rejects are thrown, and the slot is freed at the estimate", async () => {
  const { weir } = await start(SLOT);
  const work = weir.lease("a", "chat", { tokens: 50 }, (lease) => lease.consumed({ typo: 1 }));
  await expect(work).rejects.toMatchObject({ code: "unknown-unit" });
  expect(await left(weir)).toEqual({ rpm: 9, tpm: 50, slots: 1 });
});

test("an abort ends an open lease, with what the work said as it stopped", async () => {
  const { weir, direct } = await start(SLOT);
  const controller = new AbortController();
  const lease = await weir.open("a", "chat", { tokens: 50 }, { signal: controller.signal });
  controller.signal.addEventListener("abort", () => queueMicrotask(() => lease.consumed({ tokens: 6 })));
  controller.abort();
  await expect.poll(() => left(direct), { timeout: 50_000 }).toEqual({ rpm: 9, tpm: 94, slots: 1 });
});

test("an abort while the acquire is on its way gives everything back, and runs nothing", async () => {
  const { weir, faults } = await start(SLOT);
  const controller = new AbortController();
  const work = vi.fn();
  faults.push(() => controller.abort("gone"));
  await expect(weir.lease("a", "chat", { tokens: 50 }, { signal: controller.signal }, work)).rejects.toBe("gone");
  expect(work).not.toHaveBeenCalled();
  expect(await left(weir)).toEqual({ rpm: 10, tpm: 100, slots: 1 });
});

test("an abort ends a wait", async () => {
  const { url } = await start("limits: {daily: {rate: 1/day}}");
  const weir = new Weir({ url, namespace: "default" });
  await weir.acquire("a", "chat");
  const controller = new AbortController();
  const listening = vi.spyOn(controller.signal, "addEventListener");
  const waiting = weir.open("a", "chat", {}, { maxWaitMs: Infinity, signal: controller.signal });
  await vi.waitUntil(() => listening.mock.calls.length, { timeout: 50_000 });
  controller.abort("gone");
  await expect(waiting).rejects.toBe("gone");
});

test("a lease renews its slot for as long as it is open, and no longer", async () => {
  const { dev, weir, direct, routes, warnings } = await start(SLOT);
  await weir.lease("a", "chat", async () => {
    await dev.advanceMs(200_000);
    expect((await left(direct)).slots).toBe(0);
  });
  expect((await left(direct)).slots).toBe(1);
  await dev.advanceMs(200_000);
  expect(routes().join(" ")).toMatch(/^acquire( renew){8,10} settle$/);
  expect(warnings).toEqual([]);
});

test("a lease with no slot can be settled long after its time", async () => {
  const { dev, weir } = await start(PLAIN);
  await weir.lease("a", "chat", {}, { leaseTtlMs: 3000 }, async (lease) => {
    await dev.advanceMs(10_000);
    lease.consumed({ tokens: 8 });
  });
  expect((await left(weir)).tpm).toBe(92);
});

test("renewal goes on after an outage, and stops with a warning once the slot is lost", async () => {
  const { dev, weir, warnings } = await start(SLOT);
  const lease = await weir.open("a", "chat");
  vi.spyOn(weir, "renew").mockRejectedValueOnce(new Unavailable("no answer"));
  await dev.advanceMs(100_000);
  expect([lease.lost, (await left(weir)).slots]).toEqual([false, 0]);
  await weir.reset("a", "chat");
  await dev.advanceMs(100_000);
  expect(lease.lost).toBe(true);
  expect(warnings).toMatchObject([{ cause: { name: "Unavailable" } }, { cause: { code: "lease-expired" } }]);
});

test("on the real clock a timer renews, whatever this machine's date, until the lease ends", async () => {
  const { url, routes } = await start(SLOT);
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const weir = new Weir({ url, namespace: "default" });
  const lease = await weir.open("a", "chat");
  const renew = vi.spyOn(weir, "renew");
  vi.advanceTimersByTime(20_000);
  await renew.mock.results[0]?.value;
  await lease.end();
  expect(routes()).toEqual(["acquire", "renew", "settle"]);
  expect(vi.getTimerCount()).toBe(0);
});

test("the caller's own key buys its work once", async () => {
  const { weir } = await start(PLAIN);
  const work = vi.fn();
  const job = () => weir.lease("a", "chat", { tokens: 10 }, { idempotencyKey: "job-1" }, work);
  await job();
  await expect(job()).rejects.toMatchObject({ code: "already-settled" });
  expect(work).toHaveBeenCalledOnce();
  expect(await left(weir)).toEqual({ rpm: 9, tpm: 90 });
});
