import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { assertAccessible, assertFitsPhone, assertHostileIsText, consoleTest, HOSTILE } from "./harness/index.js";

const DAY = 86_400_000;
const POLICY = { limits: { rpm: { rate: "5/min" } }, plans: { team: { limits: { rpm: { rate: "50/min" } } } } };

const listed = (page: Page) => page.locator("tbody td:first-child").allTextContents();

async function press(page: Page, name: string, role: "button" | "link" = "button"): Promise<void> {
  await Promise.all([page.waitForEvent("load"), page.getByRole(role, { name, exact: true }).click()]);
}

const keys = Array.from({ length: 60 }, (_, number) => `key-${String(number).padStart(2, "0")}`);
const entities = {
  acme: { name: "Acme Rockets", plan: "team" },
  [HOSTILE]: { name: HOSTILE },
  ...Object.fromEntries(keys.map((key) => [key, { parent: "acme" }])),
};

consoleTest("customers are paged and searched", { policy: { ...POLICY, entities } }, async ({ weir, page }) => {
  await weir.acquire({ entity: "guest-old" });
  await weir.advance(10 * DAY);
  await weir.acquire({ entity: "guest-new" });
  await weir.acquire({ entity: "key-07" });
  await weir.stream();

  await page.goto("/customers");
  await assertHostileIsText(page);
  await assertAccessible(page);
  await assertFitsPhone(page);
  assert.match(await page.locator("#scope").innerText(), /usage since 2027-03-05 00:00 UTC/);
  const first = await listed(page);
  await press(page, "Next page", "link");
  assert.deepEqual([...first, ...(await listed(page))], [HOSTILE, "acme", "guest-new", ...keys]);
  assert.equal(await page.getByRole("link", { name: "Next page" }).count(), 0);

  await page.getByLabel("Search for").fill("guest-old");
  await press(page, "Search");
  assert.deepEqual(await listed(page), []);
  const exact = page.getByRole("link", { name: "Open the customer" });
  assert.equal(await exact.getAttribute("href"), "/customer?id=guest-old");
  await page.getByLabel("Those with no record").selectOption("31");
  await press(page, "Search");
  assert.match(await page.locator("tbody").innerText(), /guest-old\s+No record/);

  await page.getByLabel("Match").selectOption("name");
  await page.getByLabel("Search for").fill("rocket");
  await press(page, "Search");
  assert.deepEqual(await listed(page), ["acme"]);

  await page.goto(`/customers?q=${"x".repeat(257)}`);
  assert.match(await page.getByRole("alert").innerText(), /is not an id/);
});

consoleTest("a customer is created, and never over another", { policy: POLICY }, async ({ weir, page }) => {
  await page.goto("/customers");
  await press(page, "New customer", "link");
  await page.getByLabel("Id", { exact: true }).fill(HOSTILE);
  await page.getByLabel("Name (optional)").fill(HOSTILE);
  await page.getByLabel("Plan").selectOption("team");
  await page.getByLabel("Parent").fill("acme");
  await press(page, "Review");
  assert.match(await page.getByRole("alert").innerText(), /“acme” has no record/);
  await assertAccessible(page);

  await weir.api("PUT", "entity?id=acme", {});
  await press(page, "Review");
  await assertHostileIsText(page);
  assert.equal((await weir.get("entities")).items.length, 1);
  await press(page, "Create customer");
  assert.equal(new URL(page.url()).searchParams.get("id"), HOSTILE);
  assert.deepEqual(await weir.get("entity", { id: HOSTILE }), { name: HOSTILE, plan: "team", parent: "acme" });

  await page.goto("/customers/new?id=globex");
  await page.getByLabel("Name (optional)").fill("Mine");
  await press(page, "Review");
  await weir.api("PUT", "entity?id=globex", { name: "Theirs" });
  await press(page, "Create customer");
  assert.match(await page.getByRole("alert").innerText(), /already has a record/);
  assert.equal(await page.getByLabel("Name (optional)").inputValue(), "Mine");
  assert.deepEqual(await weir.get("entity", { id: "globex" }), { name: "Theirs" });
});
