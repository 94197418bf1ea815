import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { assertAccessible, assertFitsPhone, assertHostileIsText, consoleTest, HOSTILE } from "./harness/index.js";

const HOUR = 3_600_000;

const POLICY = `
decimals: { usd: 6 }
resources:
  chat:
    counts_toward: [spend]
    prices: { usd: { tokens: 2.50/1K } }
    limits: { daily: { capacity: 3, reset: "0 0 * * *", alert_at: [100%] } }
  spend:
    limits: { budget: { unit: usd, capacity: 500, reset: billing } }
entities: { acme: {}, key: { parent: acme } }
`;

/** The cells of each row in a card's table, also one that is folded away. */
async function rows(page: Page, card: string): Promise<string[][]> {
  const found = await page.getByRole("region", { name: card, exact: true }).locator("tbody tr").all();
  return Promise.all(found.map((row) => row.locator("td").allTextContents()));
}

consoleTest("the overview counts each request once, by range, zone and unit", { policy: POLICY }, async (fixture) => {
  const { weir, page } = fixture;
  const ask = async (entity: string, times: number) => {
    for (let sent = 0; sent < times; sent++) await weir.acquire({ entity, resource: "chat", consume: { tokens: 100 } });
  };
  await ask("key", 5);
  await weir.advance(10 * HOUR);
  await ask(HOSTILE, 2);
  await weir.api("POST", "block", { entity: HOSTILE });
  await weir.advance(10_000);
  await weir.call("POST", "check", { entity: "key", resource: "chat" });
  await weir.stream();

  await page.goto("/");
  assert.equal(await page.locator("#usage-total").innerText(), "5 requests");
  assert.equal(await page.locator("#usage-state").innerText(), "Complete");
  assert.deepEqual(await rows(page, "Heaviest customers"), [
    ["key", "3 requests", "60.0%"],
    [HOSTILE, "2 requests", "40.0%"],
  ]);
  const { items } = await weir.get("refusals", { from: "2027-03-01T00:00:00Z" });
  const refused = items.map((row: { entity: string; refused: number }) => [
    row.entity,
    "daily on chat",
    `${row.refused}`,
  ]);
  assert.ok(refused.length > 0);
  assert.deepEqual(await rows(page, "Most refused customers"), refused);
  assert.match(await page.getByRole("region", { name: "Recent alerts" }).innerText(), /key used 100% of daily on chat/);
  assert.match(await page.getByRole("region", { name: "Recent changes" }).innerText(), /Blocked "'>/);
  await assertHostileIsText(page);
  await assertAccessible(page);
  await assertFitsPhone(page);

  await page.goto("/?tz=Asia/Kolkata");
  await page.getByRole("link", { name: "usd" }).click();
  assert.equal(await page.locator("#usage-total").innerText(), "$1.25");
  assert.deepEqual((await rows(page, "Usage")).slice(-2), [
    ["Mon 1 Mar 2027", "$0.75"],
    ["Tue 2 Mar 2027", "$0.50"],
  ]);
  await page.getByRole("link", { name: "Last 24 hours" }).click();
  await page.locator("#usage-chart .bar").last().hover();
  assert.equal(await page.locator(".readout:visible").textContent(), "Tue 2 Mar, 01:30: $0.50");
  assert.equal((await rows(page, "Refusals"))[13]?.[0], "Mon 1 Mar, 15:30");
  assert.notEqual((await rows(page, "Refusals"))[13]?.[1], "0 refusals");
  const link = await page.locator("#usage-ranking a").last().getAttribute("href");
  assert.equal(new URL(link ?? "", weir.url).searchParams.get("id"), HOSTILE);

  await weir.api("POST", "record", { entity: "key", resource: "chat" });
  await page.reload();
  assert.equal(await page.locator("#usage-state").innerText(), "Incomplete");

  await page.goto("/?ns=other");
  assert.match(await page.locator("main").innerText(), /no policy yet/);
  await assertAccessible(page);
  assert.equal((await page.goto("/?range=year"))?.status(), 400);
});

consoleTest(
  "usage past the first step is read on, with script or without, and says so until it is whole",
  { policy: "limits: { daily: { rate: 100/day } }" },
  async ({ weir, page, newPage }) => {
    // A row for each entity and hour: 2,080 of them, and the heaviest customer's comes last.
    const also = Array.from({ length: 15 }, (_, index) => ({ entity: `key-${index}` }));
    for (let hour = 0; hour < 13; hour++) {
      for (let resource = 0; resource < 10; resource++) {
        await weir.api("POST", "record", { entity: "key", resource: `r${resource}`, also });
      }
      await weir.advance(HOUR);
    }
    await weir.api("POST", "record", { entity: "late", consume: { requests: 920 } });
    await weir.stream();

    const plain = await newPage({ javaScriptEnabled: false });
    await plain.goto("/?range=24h");
    assert.match(await plain.locator("#usage-total").innerText(), /so far$/);
    assert.equal((await rows(plain, "Heaviest customers so far"))[0]?.[0], "key");
    assert.equal((await rows(plain, "Usage")).at(-1)?.[1], "not read yet");
    await plain.getByRole("link", { name: "Read on" }).click();

    await page.goto("/?range=24h");
    await page.locator("#usage-state", { hasText: /^Complete$/ }).waitFor();
    for (const reader of [plain, page]) {
      assert.equal(await reader.locator("#usage-total").innerText(), "3,000 requests");
      assert.deepEqual((await rows(reader, "Heaviest customers"))[0], ["late", "920 requests", "30.7%"]);
      assert.equal(await reader.locator("#usage-progress").innerText(), "");
    }
  },
);
