import { expect, test, vi } from "vitest";
import { Refused, Weir } from "../src/index.js";
import { start } from "./support.js";

const ENTITY = "\"'\\ `x` $(y) <b>&amp; \u202e😀";

test("the TypeScript that the console's playground shows runs as it is written", async () => {
  const { dev, direct } = await start("limits: {rpm: {rate: 2/min}, daily: {unit: tokens, rate: 100/day}}");
  const url = `${dev.url}/playground?code=typescript`;
  const form_id = /name="form_id" value="(.*?)"/.exec(await (await fetch(url)).text())?.[1] ?? "";
  const request = { entity: ENTITY, resource: "chat", amounts: "tokens=10", times: "3" };
  const body = new URLSearchParams({ form_id, task: "send", call: "acquire", ...request });
  const page = await (await fetch(url, { method: "POST", headers: { origin: dev.url }, body })).text();
  const escaped = /id="snippet">(.*?)<\/pre>/s.exec(page)?.[1] ?? "";
  const [imports, ...lines] = escaped.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code)).split("\n");
  expect(imports).toBe('import { Refused, Weir } from "weir-client";');

  await direct.reset(ENTITY, "chat");
  const log = vi.fn();
  await new Function("Refused", "Weir", "console", `return (async () => {${lines.join("\n")}})()`)(Refused, Weir, {
    log,
  });
  expect(log).toHaveBeenLastCalledWith(429, 30_000);
  const { limits } = await direct.check(ENTITY, "chat");
  expect(limits.map((limit) => limit.remaining).sort()).toEqual([0, 80]);
});
