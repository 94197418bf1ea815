import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { assertAccessible, assertFitsPhone, consoleTest, HOSTILE } from "./harness/index.js";

const policy = "limits: {rpm: {rate: 1/min}}";
const LONG_ID = `key_${"0123456789abcdef".repeat(8)}`;
const PAGES = ["/", "/customers", `/customer?id=${LONG_ID}`, "/policy", "/playground"];

/** Presses Tab until the focus is on what has this text, and checks that the focus shows. */
async function tabTo(page: Page, text: string): Promise<void> {
  const focused = page.locator(":focus");
  for (let presses = 0; presses < 40; presses++) {
    await page.keyboard.press("Tab");
    if (!(await focused.allTextContents()).some((shown) => shown.trim().startsWith(text))) continue;
    // The policy editor draws the ring round the text area and its line numbers together.
    const rings = await focused.evaluate((element) =>
      [element, element.parentElement ?? element].map((box) => getComputedStyle(box).outlineStyle),
    );
    assert.ok(rings.includes("solid"), `the focus on "${text}" does not show`);
    return;
  }
  assert.fail(`Tab does not reach "${text}" on ${page.url()}`);
}

consoleTest("every page is accessible and fits a phone, with long ids", { policy }, async ({ weir, page }) => {
  for (const entity of [LONG_ID, LONG_ID, HOSTILE, HOSTILE]) await weir.acquire({ entity });
  await weir.advance(60_000);
  await weir.stream();
  for (const path of PAGES) {
    assert.equal((await page.goto(path))?.status(), 200, path);
    await assertAccessible(page);
    await assertFitsPhone(page);
  }
});

consoleTest("every page is accessible and fits a phone, with nothing to show", {}, async ({ page }) => {
  for (const path of PAGES) {
    await page.goto(`${path}${path.includes("?") ? "&" : "?"}ns=empty`);
    assert.notEqual(await page.getByRole("heading", { level: 1 }).innerText(), "Not found", path);
    await assertAccessible(page);
    await assertFitsPhone(page);
  }
});

consoleTest("the policy can be changed by keyboard alone", { policy }, async ({ weir, page }) => {
  const follow = async (text: string) => {
    await tabTo(page, text);
    await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  };
  await page.goto("/");
  await follow("Policy");
  await tabTo(page, "Skip to");
  await page.keyboard.press("Enter");
  await page.locator("main:focus").waitFor();
  await follow("Edit policy");
  await tabTo(page, (await page.getByLabel("Policy, in YAML or JSON").inputValue()).trim());
  await page.keyboard.press("ControlOrMeta+A");
  await page.keyboard.type("limits: {rpm: {rate: 7/min}}");
  await follow("Review changes");
  await follow("Apply");
  assert.equal((await weir.api("POST", "acquire", { entity: "a" })).limits[0].remaining, 6);
});
