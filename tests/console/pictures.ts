// Run by scripts/console-pictures.
import { join } from "node:path";
import { launch, pictures, WIDE } from "./harness/browser.js";
import { Dev } from "./harness/weir.js";

const [readmePicture, folder] = process.argv.slice(2);
if (!readmePicture) throw new Error("usage: tsx pictures.ts README_PICTURE [FOLDER]");
const weir = await Dev.start({ clock: "2027-03-18T15:20:00Z", args: ["--demo"] });
const browser = await launch();
const page = await browser.newPage({ baseURL: weir.url, viewport: { ...WIDE, height: 1152 } });

await page.goto("/?range=7d");
await page.screenshot({ path: readmePicture });

if (folder) {
  const [mostRefused] = (await weir.get("refusals")).items;
  const pages = {
    overview: "/",
    customers: "/customers",
    customer: `/customer?${new URLSearchParams({ id: mostRefused.entity })}`,
    policy: "/policy",
    "policy-edit": "/policy/edit",
    playground: "/playground",
    "empty-overview": "/?ns=empty",
    "empty-customers": "/customers?ns=empty",
    "empty-policy": "/policy?ns=empty",
  };
  for (const [name, path] of Object.entries(pages)) {
    await page.goto(path);
    await pictures(page, join(folder, name));
  }
}
await browser.close();
await weir.stop();
