import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium, type Page } from "playwright-core";

export const WIDE = { width: 1280, height: 800 };
export const NARROW = { width: 390, height: 844 };
export const SCHEMES = ["light", "dark"] as const;

/** Without these, Chromium calls Google's hosts as it starts. */
const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
];

function executable(): string {
  if (process.env.CHROMIUM_BIN) return process.env.CHROMIUM_BIN;
  const folders = (process.env.PATH ?? "").split(delimiter);
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const found = names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  if (!found) throw new Error("Chromium is not on the PATH. Install it, or name it in CHROMIUM_BIN.");
  return found;
}

export function launch(): Promise<Browser> {
  return chromium.launch({ executablePath: executable(), args: FLAGS });
}

/** Notes in `problems` each script error, dialog, breach of the security policy and request to another machine. */
export function watch(page: Page, problems: string[]): void {
  page.on("pageerror", (error) => problems.push(`script error: ${error.message}`));
  page.on("dialog", (dialog) => {
    if (dialog.type() !== "beforeunload") problems.push(`dialog: ${dialog.message()}`);
    void dialog.accept();
  });
  page.on("console", (message) => {
    if (/Content.Security.Policy/i.test(message.text())) problems.push(message.text());
  });
  page.on("request", (request) => {
    const { protocol, hostname } = new URL(request.url());
    const local = !protocol.startsWith("http") || ["127.0.0.1", "localhost"].includes(hostname);
    if (!local) problems.push(`outside request: ${request.url()}`);
  });
  page.on("response", (response) => {
    const asset = ["stylesheet", "script", "image"].includes(response.request().resourceType());
    if (asset && response.status() >= 400) problems.push(`${response.status()} for ${response.url()}`);
  });
}

/** Saves the page in light and dark, wide and narrow, as `PREFIX-light-wide.png` and so on. */
export async function pictures(page: Page, prefix: string): Promise<void> {
  const before = page.viewportSize() ?? WIDE;
  for (const [width, size] of Object.entries({ wide: WIDE, narrow: NARROW })) {
    await page.setViewportSize(size);
    for (const colorScheme of SCHEMES) {
      await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
      await page.screenshot({ path: `${prefix}-${colorScheme}-${width}.png`, fullPage: true });
    }
  }
  await page.setViewportSize(before);
  await page.emulateMedia({ colorScheme: "light" });
}
