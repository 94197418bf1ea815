import { expect, test } from "vitest";
import { Weir } from "../src/index.js";
import { all, left, start } from "./support.js";

const POLICY = `
decimals: { usd: 2 }
limits: { budget: { unit: usd, capacity: 10, reset: billing, alert_at: [50%, 80%] } }
plans: { pro: { limits: { budget: { unit: usd, capacity: 100, reset: billing } } } }
`;

test("an entity signs up, changes plan and leaves, whatever its id holds", async () => {
  const { weir } = await start(POLICY);
  const id = "a b+c&d=%2F/é?#";
  expect(await weir.getEntity(id)).toBeUndefined();
  await weir.putEntity(id, { name: "Ada", metadata: { seat: "1" } });
  expect(await weir.patchEntity(id, { plan: "pro", metadata: null })).toMatchObject({ id, change_count: 2 });
  expect(await weir.getEntity(id)).toEqual({ name: "Ada", plan: "pro" });
  expect((await weir.check(id)).limits).toMatchObject([{ capacity: 100, source: "plan" }]);
  await expect(weir.setPlan(id, "gold")).rejects.toThrow(/gold/);
  await weir.setPlan(id, null);
  expect(await weir.getEntity(id)).toEqual({ name: "Ada" });
  await weir.deleteEntity(id);
  expect(await all(weir.entities())).toEqual([]);
});

test("top-ups, resets and balances", async () => {
  const { dev, weir } = await start(POLICY);
  await weir.acquire("a", "chat", { usd: 4 });
  const order = { expires: new Date("2028-01-01T00:00:00Z"), idempotencyKey: "order-1" };
  expect(await weir.topUp("a", "chat", "budget", "2.55", order)).toMatchObject({ added: 2.55, remaining: 8.55 });
  expect(await weir.topUp("a", "chat", "budget", "2.55", order)).toMatchObject({ replayed: true });
  await weir.topUp("a", "chat", "budget", -0.05, { expires: "never" });
  await weir.reset("a", "chat", { limits: ["budget"] });
  expect(await left(weir)).toEqual({ budget: 12.5 });
  await dev.runStream();
  expect((await weir.balances("a")).limits).toMatchObject([{ resource: "chat", remaining: 12.5, credits: 2.5 }]);
});

test("a block is listed and lifted, and one on everybody must be asked for", async () => {
  const { weir } = await start(POLICY);
  await expect(weir.block(undefined as never)).rejects.toThrow(TypeError);
  await weir.block(Weir.EVERYONE, "chat", { until: new Date("2027-03-02T00:00:00Z"), reason: "repairs" });
  await expect(weir.acquire("a", "chat")).rejects.toMatchObject({ status: 403 });
  expect(await all(weir.blocks())).toMatchObject([{ resource: "chat", reason: "repairs" }]);
  expect(await weir.unblock("a")).toBe(false);
  expect(await weir.unblock(Weir.EVERYONE, "chat")).toBe(true);
});

test("entities are found by prefix, and by their usage", async () => {
  const { dev, weir } = await start(POLICY);
  await weir.putEntity("key:a");
  await weir.putEntity("org:a");
  await weir.acquire("key:b", "chat", { usd: 1 });
  await dev.runStream();
  expect(await all(weir.entities({ prefix: "key:" }))).toEqual([{ id: "key:a" }]);
  const used = await all(weir.entities({ prefix: "key:", usageDays: 1 }));
  expect(used).toEqual([{ id: "key:a" }, { id: "key:b", no_record: true }]);
});

test("lists follow their pages", async () => {
  const { dev, weir } = await start(POLICY);
  const ids = ["a", "b", "c"];
  for (const id of ids) {
    await weir.putEntity(id);
    await weir.acquire(id, "chat", { usd: 8.25 });
  }
  await dev.runStream();
  expect((await all(weir.entities({ pageSize: 1 }))).map(({ id }) => id).sort()).toEqual(ids);
  const query = { window: "day", from: new Date("2027-03-01"), to: "2027-03-02T01:00:00+01:00", pageSize: 1 } as const;
  expect(await all(weir.usage(query))).toMatchObject(ids.map((entity) => ({ entity, consumed: { usd: "8.25" } })));
  expect((await all(weir.usagePages(query))).length).toBeGreaterThanOrEqual(3);
  expect(await all(weir.alerts({ pageSize: 2 }))).toHaveLength(6);
  expect(await all(weir.alerts({ entity: "b" }))).toMatchObject([{ remaining: 1.75 }, { remaining: 1.75 }]);
});
