import assert from "node:assert/strict";
import { after, test } from "node:test";
import type { Browser, BrowserContextOptions, Page } from "playwright-core";
import { launch, WIDE, watch } from "./browser.js";
import { Dev, type DevOptions } from "./weir.js";

export { NARROW, pictures, WIDE } from "./browser.js";
export { assertAccessible, assertFitsPhone, assertHostileIsText, HOSTILE } from "./checks.js";
export { listen } from "./server.js";
export { Dev, type Json, run } from "./weir.js";

export interface Fixture {
  weir: Dev;
  /** Its `goto` takes a path of the console. */
  page: Page;
  /** Another person's browser, which shares no cookie with the first. */
  newPage(options?: BrowserContextOptions): Promise<Page>;
  /** What `watch` has seen. The test fails unless it ends empty. */
  problems: string[];
  /** Runs when the test has ended, however it ends. */
  defer(cleanUp: () => unknown): void;
}

let browser: Promise<Browser> | undefined;
after(async () => (await browser)?.close());

/** A test with its own `weir dev`, and a page in the file's one browser. */
export function consoleTest(name: string, options: DevOptions, body: (fixture: Fixture) => Promise<void>): void {
  test(name, { timeout: 300_000 }, async (t) => {
    browser ??= launch();
    const started = await browser;
    const weir = await Dev.start(options);
    t.after(weir.stop);
    const problems: string[] = [];
    const newPage = async (more: BrowserContextOptions = {}) => {
      const context = await started.newContext({ baseURL: weir.url, viewport: WIDE, reducedMotion: "reduce", ...more });
      t.after(() => context.close());
      context.on("page", (page) => watch(page, problems));
      return context.newPage();
    };
    await body({ weir, page: await newPage(), newPage, problems, defer: (cleanUp) => t.after(cleanUp) });
    assert.deepEqual(problems, []);
  });
}
