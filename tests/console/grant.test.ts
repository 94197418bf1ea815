import assert from "node:assert/strict";
import { request } from "node:http";
import { assertAccessible, consoleTest, listen, run } from "./harness/index.js";

const policy = "limits: {rpm: {rate: 60/min}}\nentities: {acme: {name: Acme}}";
const SECRET = "read-0123456789abcdef0123456789abcdef";

consoleTest("with the read grant, pages show and actions say why not", { policy }, async ({ weir, page, defer }) => {
  const { table } = await weir.api("GET", "/_dev/table");
  // The SDK ends an endpoint's path with a slash, so it cannot be pointed at the table's own address.
  const dynamodb = await listen((call, answer) => {
    const headers = { "x-amz-target": call.headers["x-amz-target"] };
    const onward = request(`${weir.url}/_dev/table`, { method: "POST", headers, agent: false }, (reply) =>
      reply.pipe(answer.writeHead(reply.statusCode ?? 502, reply.headers)),
    );
    call.pipe(onward.on("error", () => answer.destroy()));
  });
  defer(dynamodb.stop);
  const server = await run(["serve", "--port", "0", "--table", table], {
    AWS_ENDPOINT_URL: dynamodb.url,
    WEIR_TOKENS: `support read ${SECRET}`,
  });
  defer(server.stop);
  const { url: link, stop } = await run(["console", "--url", server.url], { WEIR_TOKEN: SECRET });
  defer(stop);
  await page.goto(link);
  await page.getByText("Read only", { exact: true }).waitFor();

  for (const path of ["/customer?id=acme", "/policy"]) {
    assert.equal((await page.goto(new URL(path, link).href))?.status(), 200);
    await page.getByText("Changes are unavailable").waitFor();
    assert.ok((await page.getByRole("button", { disabled: true }).count()) > 0, path);
  }
  await assertAccessible(page);

  // A disabled button is only a courtesy: the form is refused without it too.
  await page.goto(new URL("/policy/edit", link).href);
  await page.locator("main form").evaluate((form: HTMLFormElement) => form.submit());
  assert.match(await page.getByRole("alert").innerText(), /grant/);
});
