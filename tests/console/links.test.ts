// What only a browser shows of the frame: its cookie, and the headers that it sends with links and forms.
import assert from "node:assert/strict";
import { assertAccessible, assertFitsPhone, consoleTest, run } from "./harness/index.js";

const policy = "limits: {rpm: {rate: 1/m}}";

consoleTest(
  "links on another site open weir console, until Weir is gone",
  { policy },
  async ({ weir, page, defer }) => {
    const { url: link, stop } = await run(["console", "--url", weir.url]);
    defer(stop);
    const { origin } = new URL(link);
    // To a browser, localhost is another site than 127.0.0.1.
    const elsewhere = `${weir.url.replace("127.0.0.1", "localhost")}/elsewhere`;
    const body = `<a href="${link}">token</a> <a href="${origin}/policy">plain</a>
    <form method="post" action="${origin}/policy"><button>forge</button></form>`;
    await page.route(elsewhere, (route) => route.fulfill({ contentType: "text/html", body }));
    const follow = async (words: string) => {
      await page.goto(elsewhere);
      await page.getByText(words).click();
    };
    const nav = page.getByRole("navigation", { name: "Pages" });

    await follow("token");
    await nav.waitFor();
    assert.equal(page.url(), `${origin}/`);
    assert.equal(await page.evaluate(() => document.cookie), "");
    assert.equal(await nav.getByText("Playground").count(), 0);
    await follow("forge");
    await page.getByText("came from another site").waitFor();
    await follow("plain");
    await nav.waitFor();

    await page.getByLabel("Zone", { exact: true }).fill("Europe/Oslo");
    await page.getByRole("button", { name: "Switch" }).click();
    await page.waitForURL(`${origin}/policy?ns=default&tz=Europe%2FOslo`);
    assert.match((await nav.getByText("Customers").getAttribute("href")) ?? "", /tz=Europe%2FOslo/);

    await weir.stop();
    await page.reload();
    await page.getByRole("heading", { name: "Weir did not answer" }).waitFor();
    await assertAccessible(page);
    await assertFitsPhone(page);
  },
);
