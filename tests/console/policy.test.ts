import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { assertAccessible, assertFitsPhone, assertHostileIsText, consoleTest, HOSTILE } from "./harness/index.js";

const POLICY = "limits: {rpm: {rate: 60/min}}\nentities: {acme: {limits: {rpm: {rate: 5/min}}}}";

const editor = (page: Page) => page.getByLabel("Policy, in YAML or JSON");
const shown = (page: Page) => page.locator("main").innerText();

async function press(page: Page, name: string): Promise<void> {
  await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name, exact: true }).click()]);
}

async function replace(page: Page, from: string, to: string): Promise<void> {
  await editor(page).fill((await editor(page).inputValue()).replace(from, to));
}

consoleTest("a first policy starts from a starter, and mistakes come at their lines", {}, async ({ page, weir }) => {
  await page.goto("/policy");
  await page.getByRole("link", { name: "Start a policy" }).click();
  assert.match(await editor(page).inputValue(), /daily/);
  await page.goto("/policy?ns=shop");
  await page.getByRole("link", { name: "Start a policy" }).click();
  const starter = await editor(page).inputValue();
  const wrong = `\n# ${HOSTILE}\nlimits:\n  a: { rate: fast }\n  b: { rate: 1/min, sofft: true }\n`;
  await editor(page).fill(wrong);
  await press(page, "Review changes");
  assert.match(await page.getByRole("alert").innerText(), /Line 4,.*Line 5,/s);
  assert.deepEqual(await page.locator(".policy-editor mark").allTextContents(), ["4", "5"]);
  assert.equal(await editor(page).inputValue(), wrong);
  await assertAccessible(page);
  await assertFitsPhone(page);

  await editor(page).fill(starter);
  await press(page, "Review changes");
  assert.equal((await weir.call("GET", "/v1/shop/policy")).status, 404);
  await press(page, "Apply");
  assert.match(await shown(page), /Revision 1 is in force/);
  assert.equal((await weir.get("/v1/shop/policy")).limits.daily.capacity, 10000);
});

const EXACT = `
decimals: {usd: 9}
limits:
  trial: {rate: 1/day, shadow: true}
  wallet: {unit: usd, capacity: 123456.123456789, reset: "0 0 1,15 * *", alert_below: [0.000000001, 0.5]}
entities:
  ${JSON.stringify(HOSTILE)}: {limits: {own: {rate: 9/min}}, metadata: {a: "null", b: "007", c: "x, y: {z}", "<<": "~"}}
`;

consoleTest("amounts and hostile text survive the editor", { policy: EXACT }, async ({ page, weir }) => {
  for (let sent = 0; sent < 3; sent++) await weir.acquire({ entity: HOSTILE });
  await weir.advance(6000);
  await weir.api("POST", "check", { entity: "anyone" });
  await page.goto("/policy");
  const row = page.getByRole("region", { name: "Shadow refusals" }).getByRole("row").last();
  assert.deepEqual(await row.getByRole("cell").allTextContents(), [HOSTILE, "default", "trial", "2"]);
  const href = await row.getByRole("link").getAttribute("href");
  assert.equal(new URL(href ?? "", weir.url).searchParams.get("id"), HOSTILE);
  await assertHostileIsText(page);
  await assertAccessible(page);
  await assertFitsPhone(page);

  await page.goto("/policy/edit");
  assert.match(await editor(page).inputValue(), /^decimals:\n.*0\.000000001.*123456\.123456789/s);
  await press(page, "Review changes");
  assert.match(await shown(page), /No changes to revision 1/);
  await page.goto("/policy/revision?number=1");
  assert.match(await shown(page), /onerror=alert/);
  assert.equal(await page.locator("[data-hostile]").count(), 0);
});

consoleTest("a second editor is refused, and keeps their text", { policy: POLICY }, async ({ page, newPage, weir }) => {
  const second = await newPage();
  for (const [person, from, to] of [
    [page, "60/", "70/"],
    [second, "5/", "6/"],
  ] as const) {
    await person.goto("/policy/edit");
    await replace(person, from, to);
    await press(person, "Review changes");
  }
  await press(page, "Apply");
  await press(second, "Apply");
  assert.match(await shown(second), /Someone applied revision 2.*limits\.rpm\.rate.*\+ 70\//s);
  assert.match(await editor(second).inputValue(), /60\/.*6\//s);
  assert.match((await weir.get("entity", { id: "acme" })).limits.rpm.rate, /^5\//);

  await press(second, "Review changes");
  assert.match(await shown(second), /limits\.rpm\.rate Overwrites someone else’s change/);
  await assertAccessible(second);
  await press(second, "Go back");
  await replace(second, "60/", "70/");
  await press(second, "Review changes");
  await press(second, "Apply");
  const { limits, entities } = await weir.get("policy");
  assert.match(`${limits.rpm.rate} ${entities.acme.limits.rpm.rate}`, /^70\/\w+ 6\//);
});

consoleTest("an edit to a customer is never overwritten unseen", { policy: POLICY }, async ({ page, weir }) => {
  await page.goto("/policy/edit");
  await replace(page, "60/", "70/");
  await press(page, "Review changes");
  await weir.api("PUT", "entity?id=acme", { limits: { rpm: { rate: "9/min" } } });
  await press(page, "Apply");
  assert.match(await page.getByRole("alert").innerText(), /edited after your review/);
  assert.match((await weir.get("entity", { id: "acme" })).limits.rpm.rate, /^9\//);
  await press(page, "Review changes");
  assert.match(await shown(page), /entities\.acme\.limits\.rpm\.rate Overwrites an edit/);
});

consoleTest("a rollback says what it will do, and spares edits", { policy: POLICY }, async ({ page, weir }) => {
  await weir.api("PUT", "policy", POLICY.replace("60/", "1/").replace("5/", "2/"));
  await weir.api("PUT", "entity?id=acme", { limits: { rpm: { rate: "9/min" } } });
  await page.goto("/policy/history");
  await page.getByRole("link", { name: "Revision 1" }).click();
  await page.getByRole("link", { name: "Roll back to this" }).click();
  await page.waitForURL(/rollback/);
  await press(page, "Review changes");
  assert.match(await shown(page), /\+ 60\/.*Left as edited since: entities\.acme\.limits\.rpm/s);
  assert.match((await weir.get("policy")).limits.rpm.rate, /^1\//);
  await press(page, "Roll back");
  assert.match(await shown(page), /Restored revision 1: 1 change\. The policy is at revision 3/);
  const { limits, entities } = await weir.get("policy");
  assert.match(`${limits.rpm.rate} ${entities.acme.limits.rpm.rate}`, /^60\/\w+ 9\//);
});

consoleTest("a policy of 4 MiB posts, and a larger one is refused", {}, async ({ page }) => {
  const post = (bytes: number) => {
    const text = `${POLICY}\n#`.padEnd(bytes, "%");
    const origin = new URL(page.url()).origin;
    return page.request.post("/policy/edit?ns=shop", { form: { text, revision: 0, since: 0 }, headers: { origin } });
  };
  await page.goto("/policy");
  assert.match(await (await post(4 << 20)).text(), /2 changes/);
  assert.match(await (await post((4 << 20) + 1)).text(), /at most 4 MiB/);
});

consoleTest("the history finds revisions among many other changes", { policy: POLICY }, async ({ page, weir }) => {
  for (let count = 0; count < 30; count++) await weir.call("PUT", `/v1/default/entity?id=new-${count}`, {});
  for (const path of ["/policy", "/policy/history"]) {
    await page.goto(path);
    assert.equal(await page.getByRole("link", { name: "Revision 1", exact: true }).count(), 1);
  }
});
