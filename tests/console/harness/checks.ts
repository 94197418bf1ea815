import assert from "node:assert/strict";
import axe from "axe-core";
import type { Page } from "playwright-core";
import { NARROW, SCHEMES, WIDE } from "./browser.js";

/** Breaks out of an attribute, a text area and a query, if anything fails to escape it. It is a valid id. */
export const HOSTILE = `"'></textarea><img src=x onerror=alert(1) data-hostile>&amp;{{7*7}} a+b%20#?/é`;

/** Fails if `HOSTILE` became markup, or is not on the page as text. */
export async function assertHostileIsText(page: Page): Promise<void> {
  assert.equal(await page.locator("[data-hostile]").count(), 0, "hostile text became an element");
  assert.ok((await page.locator("body").textContent())?.includes(HOSTILE), "the hostile text is not on the page");
}

/** Fails on what axe finds, in light and in dark. */
export async function assertAccessible(page: Page): Promise<void> {
  // The security policy forbids adding a script, but does not bind what the debugger evaluates.
  await page.evaluate(axe.source);
  for (const colorScheme of SCHEMES) {
    await page.emulateMedia({ colorScheme });
    // Only the colours differ in the dark. To preload, axe would fetch the stylesheets, which the policy forbids.
    const options = { preload: false, ...(colorScheme === "dark" && { runOnly: ["color-contrast"] }) };
    const { violations } = await page.evaluate<axe.AxeResults>(`axe.run(${JSON.stringify(options)})`);
    const found = violations.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
    );
    assert.deepEqual(found, [], `${page.url()} in ${colorScheme}`);
  }
  await page.emulateMedia({ colorScheme: "light" });
}

/** Fails if the page scrolls sideways on a phone. */
export async function assertFitsPhone(page: Page): Promise<void> {
  const before = page.viewportSize() ?? WIDE;
  await page.setViewportSize(NARROW);
  const width = await page.evaluate(() => document.documentElement.scrollWidth);
  assert.ok(width <= NARROW.width, `${page.url()} is ${width} px wide on a phone`);
  await page.setViewportSize(before);
}
