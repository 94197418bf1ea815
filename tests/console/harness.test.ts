// The checks that every other file relies on must be able to fail.
import assert from "node:assert/strict";
import { assertAccessible, assertFitsPhone, assertHostileIsText, consoleTest, HOSTILE } from "./harness/index.js";

consoleTest("the checks fail on a page that deserves it", {}, async ({ page, problems }) => {
  await page.route("**/faulty", (route) =>
    route.fulfill({
      contentType: "text/html; charset=utf-8",
      headers: { "content-security-policy": "default-src 'none'" },
      body: `<input size="200"><script>1</script>${HOSTILE}`,
    }),
  );
  await page.goto("/faulty");
  await assert.rejects(assertAccessible(page), /label/);
  await assert.rejects(assertFitsPhone(page), /wide on a phone/);
  await assert.rejects(assertHostileIsText(page), /became an element/);
  assert.match(problems.splice(0).join(), /Content.Security.Policy/i);
});

consoleTest("the hostile text is a valid id", { policy: "limits: {rpm: {rate: 1/m}}" }, async ({ weir }) => {
  assert.equal(await weir.acquire({ entity: HOSTILE }), 201);
  assert.equal(await weir.acquire({ entity: HOSTILE }), 429);
});
