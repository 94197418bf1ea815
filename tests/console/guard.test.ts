import assert from "node:assert/strict";
import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import { assertAccessible, consoleTest, type Dev, type Fixture, listen, run } from "./harness/index.js";

const policy = "limits: {rpm: {rate: 60/min}}";
const EDITED = "limits: {rpm: {rate: 5/min}}";

async function revision(weir: Dev): Promise<number> {
  return (await weir.get("/namespaces")).items[0].revision;
}

/** Serves one page from another port of this machine, and gives its address. */
async function anotherSite(html: string, defer: Fixture["defer"]): Promise<string> {
  const site = await listen((_, response) => response.setHeader("content-type", "text/html").end(html));
  defer(site.stop);
  return site.url;
}

consoleTest("a Host that is not the console's own is refused", { policy }, async ({ weir }) => {
  const { host, port } = new URL(weir.url);
  const statusFor = async (host: string) => {
    const [response] = await once(get(`${weir.url}/policy`, { headers: { host }, agent: false }), "response");
    return (response as IncomingMessage).resume().statusCode;
  };
  assert.equal(await statusFor(host), 200);
  assert.equal(await statusFor(`rebound.example:${port}`), 403);
  assert.equal(await statusFor("127.0.0.1:1"), 403);
});

consoleTest("another origin can neither send a form nor frame a page", { policy }, async (fixture) => {
  const { weir, page, newPage, problems, defer } = fixture;
  await page.goto("/policy/edit");
  await page.getByLabel("Policy, in YAML or JSON").fill(EDITED);
  await page.getByRole("button", { name: "Review changes" }).click();
  const form = page.locator("form:has([name=form_id])");
  const copy = await form.evaluate((form: HTMLFormElement) => {
    form.setAttribute("action", form.action);
    return form.outerHTML;
  });

  const other = await newPage();
  await other.goto(await anotherSite(`${copy}<iframe src="${weir.url}/policy"></iframe>`, defer));
  assert.equal(other.frames().length, 2);
  assert.equal(await other.frames()[1]?.getByRole("navigation", { name: "Pages" }).count(), 0);
  const answered = other.waitForResponse((response) => response.request().method() === "POST");
  await other.getByRole("button").first().click();
  const refusal = await answered;
  assert.equal(refusal.status(), 403);
  assert.match(refusal.headers()["content-security-policy"] ?? "", /default-src 'none'.*frame-ancestors 'none'/);
  assert.equal(await revision(weir), 1);
  const unexpected = problems.splice(0).filter((problem) => !problem.includes("frame-ancestors"));
  assert.deepEqual(unexpected, []);

  // Only its origin was wrong with that form.
  await form.getByRole("button").first().click();
  await page.getByRole("status").waitFor();
  assert.equal(await revision(weir), 2);
});

consoleTest("the link of weir console lets in one browser", { policy }, async ({ weir, page, newPage, defer }) => {
  const { url: link, stop } = await run(["console", "--url", weir.url]);
  defer(stop);
  const stranger = await newPage();
  assert.equal((await stranger.goto(new URL("/policy", link).href))?.status(), 403);
  assert.equal((await stranger.goto(new URL("/?token=guess", link).href))?.status(), 403);
  await assertAccessible(stranger);

  // A link is often followed from another page, such as a terminal in a browser.
  await page.goto(await anotherSite(`<a href="${link}">Open</a>`, defer));
  await page.getByRole("link").click();
  const pages = page.getByRole("navigation", { name: "Pages", exact: true });
  await pages.waitFor();
  assert.doesNotMatch(page.url(), /token/);
  assert.deepEqual(await pages.getByRole("link").allTextContents(), ["Overview", "Customers", "Policy"]);
  assert.equal((await stranger.goto(link))?.status(), 403);

  await page.goto(new URL("/policy/edit", link).href);
  await page.getByLabel("Policy, in YAML or JSON").fill(EDITED);
  await page.getByRole("button", { name: "Review changes" }).click();
  await page.locator("form:has([name=form_id]) button").first().click();
  await page.getByRole("status").waitFor();
  assert.equal(await revision(weir), 2);
});
