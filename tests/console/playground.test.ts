import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import type { Page } from "playwright-core";
import {
  assertAccessible,
  assertFitsPhone,
  assertHostileIsText,
  consoleTest,
  type Dev,
  HOSTILE,
  type Json,
  run,
} from "./harness/index.js";

const policy = `
resources:
  chat:
    limits:
      rpm: { rate: 3/min }
      daily: { unit: tokens, capacity: 1000, reset: "@daily" }`;

async function press(page: Page, name: string): Promise<void> {
  const loaded = page.waitForEvent("load");
  await page.getByRole("button", { name, exact: true }).click();
  await loaded;
}

async function send(page: Page, entity: string, amounts: string, times = 1): Promise<void> {
  await page.getByLabel("Entity", { exact: true }).fill(entity);
  await page.getByLabel("Resource", { exact: true }).fill("chat");
  await page.getByLabel("Amounts").fill(amounts);
  await page.getByLabel("Times").fill(String(times));
  await press(page, "Send");
}

async function left(weir: Dev, entity: string): Promise<Record<string, number>> {
  const { limits } = await weir.get("balances", { entity });
  return Object.fromEntries(limits.map((limit: Json) => [limit.name, limit.remaining]));
}

consoleTest("a burst meets a limit once, and the clock refills it", { policy }, async ({ weir, page }) => {
  await page.goto("/playground");
  await assertAccessible(page);
  await send(page, "key-1", "tokens=100", 5);
  const statuses = await page.getByRole("navigation", { name: "Answers" }).innerText();
  assert.deepEqual(statuses.match(/\d{3}/g), ["201", "201", "201", "429", "429"]);
  assert.match(await page.locator("#headers").innerText(), /retry-after: 20/);
  assert.equal(JSON.parse(await page.locator("#body").innerText()).retry_after_ms, 20_000);

  await press(page, "+1 minute");
  await page.reload();
  assert.deepEqual(await left(weir, "key-1"), { daily: 700, rpm: 3 });
  assert.equal((await weir.get("balances", { entity: "key-1" })).checked_at, "2027-03-01T10:01:00.000Z");

  const sent = page.waitForRequest((request) => request.method() === "POST");
  await send(page, "key-1", "tokens=100");
  const form = await sent;
  await page.reload();
  const again = await page.request.post(form.url(), { data: form.postData(), headers: await form.allHeaders() });
  assert.equal(again.status(), 200);
  assert.deepEqual(await left(weir, "key-1"), { daily: 600, rpm: 2 });
});

consoleTest("a lease is settled or released, and a refused form is kept", { policy }, async ({ weir, page }) => {
  await page.goto("/playground");
  await send(page, "key-1", "tokens=lots", 2);
  assert.match(await page.getByRole("alert").innerText(), /"tokens=lots" is not UNIT=AMOUNT/);
  assert.equal(await page.getByLabel("Amounts").inputValue(), "tokens=lots");

  await send(page, "key-1", "tokens=100");
  await page.getByLabel("True totals").fill("tokens=-1");
  await press(page, "Settle");
  assert.equal(await page.getByLabel("True totals").inputValue(), "tokens=-1");
  await page.getByLabel("True totals").fill("tokens=250");
  await press(page, "Settle");
  assert.deepEqual(await left(weir, "key-1"), { daily: 750, rpm: 2 });

  await send(page, "key-1", "tokens=100");
  await press(page, "Release");
  assert.deepEqual(await left(weir, "key-1"), { daily: 750, rpm: 2 });
  await page.getByRole("link", { name: "acquire key-1" }).first().click();
  await page.getByText("It has been settled or released.").waitFor();
});

consoleTest("hostile text stays text, on the page and in the curl line", { policy }, async ({ weir, page }) => {
  const entity = `${HOSTILE} $(echo x) \`echo y\` \\ \u202e😀`;
  await page.goto("/playground");
  await send(page, entity, "tokens=100", 2);
  await assertHostileIsText(page);
  await assertAccessible(page);
  await assertFitsPhone(page);

  await weir.advance(60_000);
  const script = await page.locator("#snippet").innerText();
  execFileSync("bash", ["-ec", script], { env: { PATH: process.env.PATH }, stdio: "pipe" });
  assert.deepEqual(await left(weir, entity), { daily: 600, rpm: 1 });
});

consoleTest("a running clock moves too", {}, async ({ page, defer }) => {
  const { url, stop } = await run(["dev", "--port", "0"]);
  defer(stop);
  await page.goto(`${url}/playground`);
  const before = Date.now();
  await page.getByLabel("Or by").fill("30day");
  await press(page, "Move");
  const reply = await fetch(`${url}/v1/default/check`, { method: "POST", body: '{"entity": "key-1"}' });
  const { checked_at }: Json = await reply.json();
  assert.ok(Date.parse(checked_at) >= before + 30 * 86_400_000, checked_at);
});
