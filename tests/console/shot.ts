// Saves one page of a running console in light and dark, wide and narrow: npm run shot -- URL PREFIX
// With ASSETS=FOLDER its stylesheets and scripts come from that folder, so a change to them needs no build.
import { basename, join } from "node:path";
import { launch, pictures } from "./harness/browser.js";

const [url, prefix] = process.argv.slice(2);
if (!url || !prefix) throw new Error("usage: npm run shot -- URL PREFIX");
const browser = await launch();
const page = await browser.newPage();
const assets = process.env.ASSETS;
if (assets) {
  await page.route(
    ({ pathname }) => /\.(css|js)$/.test(pathname),
    (route) => route.fulfill({ path: join(assets, basename(new URL(route.request().url()).pathname)) }),
  );
}
await page.goto(url);
await pictures(page, prefix);
await browser.close();
