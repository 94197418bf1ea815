import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import type { Page } from "playwright-core";
import {
  assertAccessible,
  assertFitsPhone,
  assertHostileIsText,
  consoleTest,
  HOSTILE,
  type Json,
  run,
} from "./harness/index.js";

const policy = {
  decimals: { usd: 6 },
  resources: { chat: { counts_toward: ["spend"], limits: { tpm: { unit: "tokens", rate: "1000/min" } } } },
  plans: {
    free: {},
    pro: {},
    team: { resources: { spend: { limits: { budget: { unit: "usd", capacity: 10, reset: "billing" } } } } },
  },
  entities: { acme: { plan: "team" }, key: { parent: "acme" } },
};

const address = (id: string) => `/customer?${new URLSearchParams({ id })}`;
const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();
const follow = (page: Page, name: string) => page.getByRole("link", { name, exact: true }).first().click();
const says = async (page: Page, selector: string, words: RegExp) =>
  assert.match(await page.locator(selector).innerText(), words);

consoleTest("a parent's spent budget is explained, and topped up once", { policy }, async ({ weir, page }) => {
  assert.equal(await weir.acquire({ entity: "key", resource: "chat", consume: { usd: 10 } }), 201);
  await weir.stream();
  await page.goto(address("key"));
  await says(page, "#why", /“budget” of its parent acme, on the shared budget spend, has no usd left/);
  await says(page, "#limits", /\$0\.00 left of \$10\.00[\s\S]*Set by plan team/);
  await assertAccessible(page);
  await assertFitsPhone(page);

  await follow(page, "Top up");
  await page.getByLabel("Amount").fill("0.1234567");
  await page.getByLabel("It lasts").selectOption("never");
  await press(page, "Review");
  await says(page, "[role=alert]", /6 decimal places/);
  assert.equal(await page.getByLabel("Amount").inputValue(), "0.1234567");
  await assertAccessible(page);
  await page.getByLabel("Amount").fill("19.990001");
  await press(page, "Review");
  await page.locator("main form").evaluate(async (form: HTMLFormElement) => {
    const body = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
    await Promise.all([1, 2].map(() => fetch(form.action, { method: "POST", body })));
  });
  await press(page, "Top up");
  await says(page, "[role=status]", /Added \$19\.990001 to/);
  await says(page, "#limits", /\$19\.99 left of \$29\.99[\s\S]*\$19\.990001 is credit/);
  const bucket = await weir.get("bucket", { entity: "acme", resource: "spend" });
  assert.deepEqual(bucket.credits.budget, [{ amount: 19.990001 }]);
  assert.equal((await weir.get("audit", { action: "top-up" })).items.length, 1);
  await says(page, "#why", /Not being refused/);
});

consoleTest("of two editors of a plan, the second overwrites nothing", { policy }, async ({ weir, page, newPage }) => {
  const other = await newPage();
  for (const [editor, plan] of [
    [page, "free"],
    [other, "pro"],
  ] as const) {
    await editor.goto(address("acme"));
    await follow(editor, "Change plan");
    await editor.getByLabel("Plan", { exact: true }).selectOption(plan);
    await press(editor, "Review");
    await says(editor, ".notice.warn", /The policy declares this customer/);
  }
  await press(page, "Change plan");
  await says(page, "#changes", /plan: from team to free/);
  await press(other, "Change plan");
  await says(other, "[role=alert]", /Someone else changed/);
  assert.equal(await other.getByLabel("Plan", { exact: true }).inputValue(), "pro");
  assert.equal((await weir.get("entity", { id: "acme" })).plan, "free");
});

consoleTest("an id with no record is reset, blocked and unblocked", { policy }, async ({ weir, page }) => {
  const request = { entity: HOSTILE, resource: "chat", consume: { tokens: 600 } };
  assert.deepEqual([await weir.acquire(request), await weir.acquire(request)], [201, 429]);
  // An instance stores its counts of refusals every 5 s.
  await weir.advance(6000);
  await weir.stream();
  await page.goto(`${address(HOSTILE)}&tz=Asia/Kolkata`);
  await says(page, "#why", /refused 1 request in the last hour\. It has 500 tokens left/);
  await follow(page, "Reset");
  await press(page, "Reset");
  await says(page, "[role=status]", /was reset/);
  assert.equal(await weir.acquire(request), 201);

  await follow(page, "Block");
  await page.getByLabel("Reason").fill(HOSTILE);
  await page.getByLabel("Until").fill("2027-03-02T12:00");
  await press(page, "Review");
  await assertHostileIsText(page);
  await press(page, "Block");
  await says(page, "#why", /a block on this customer, for every resource, until 2027-03-02 12:00 Asia\/Kolkata/);
  await assertHostileIsText(page);
  await assertFitsPhone(page);
  const blocks: Json[] = (await weir.get("blocks")).items;
  assert.deepEqual(blocks, [{ entity: HOSTILE, until: "2027-03-02T06:30:00.000Z", reason: HOSTILE }]);
  await follow(page, "Unblock");
  await press(page, "Unblock");
  await says(page, "[role=status]", /was lifted/);
  assert.deepEqual((await weir.get("blocks")).items, []);
});

consoleTest("a statement is the command's, and an incomplete one is refused", { policy }, async ({ weir, page }) => {
  await weir.api("PUT", "entity?id=%3D1%2B1", { parent: "acme" });
  const spend = (usd: number) => weir.acquire({ entity: "=1+1", resource: "chat", consume: { usd } });
  assert.equal(await spend(1), 201);
  await weir.stream();
  await weir.advance(2 * 3_600_000);
  assert.equal(await spend(0.25), 201);
  await weir.advance(32 * 86_400_000);
  await page.goto(address("acme"));
  await press(page, "Download CSV");
  await says(page, "[role=alert]", /is incomplete/);

  await weir.stream();
  await follow(page, "Choose another period");
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download CSV")]);
  assert.equal(download.suggestedFilename(), "statement-acme-2027-03.csv");
  const file = await readFile(await download.path(), "utf8");
  assert.match(file, /closed,"'=1\+1","chat",usd,1\.25,/);
  const flags = ["statement", "acme", "--period", "2027-03", "--csv", "--url", weir.url];
  const printed = await run(flags, {}, /^(customer,[\s\S]*,usd,.*\r\n)/);
  await printed.stop();
  assert.equal(file, printed.url);
});
