import { expect, test, vi } from "vitest";
import { Weir, type WeirOptions } from "../src/index.js";
import { settingsFrom } from "../src/settings.js";
import { gatewayRegion } from "../src/signing.js";
import { DevServer } from "../src/testing.js";

test("the environment gives the URL, namespace and token", () => {
  vi.stubEnv("WEIR_URL", "http://127.0.0.1:1/stage/");
  vi.stubEnv("WEIR_NAMESPACE", "shop");
  vi.stubEnv("WEIR_TOKEN", "secret");
  const { base, token, signer } = settingsFrom({});
  expect([base.href, token, signer]).toEqual(["http://127.0.0.1:1/stage/v1/shop/", "secret", undefined]);
});

test.each([
  ["abc.execute-api.eu-west-1.amazonaws.com", "eu-west-1"],
  ["abc.execute-api.cn-north-1.amazonaws.com.cn", "cn-north-1"],
  ["vpce-1.execute-api.us-east-2.vpce.amazonaws.com", "us-east-2"],
  ["abc.execute-api.eu-west-1.amazonaws.com.example.com", undefined],
])("%s is signed for %s", (host, region) => {
  const url = `https://${host}`;
  expect(gatewayRegion(new URL(url))).toBe(region);
  expect(settingsFrom({ url }).signer !== undefined).toBe(region !== undefined);
  expect(settingsFrom({ url, sign: false }).signer).toBeUndefined();
});

test.each([
  [{ url: undefined }, /WEIR_URL/],
  [{ url: "localhost:8080" }, /http:\/\//],
  [{ namespace: "../other" }, /namespace/],
  [{ token: "a\nb" }, /token/],
  [{ token: "a", sign: true }, /not both/],
  [{ sign: true }, /region/],
  [{ timeoutMs: Number.NaN }, /timeoutMs/],
  [{ onUnavailable: "open" }, /onUnavailable/],
])("%o is refused", (options, message) => {
  for (const name of ["WEIR_URL", "AWS_REGION", "AWS_DEFAULT_REGION"]) vi.stubEnv(name, undefined);
  expect(() => new Weir({ url: "http://127.0.0.1:1", ...options } as WeirOptions)).toThrow(message);
});

test("a test server that cannot start says why", async () => {
  await expect(DevServer.start("limits: {rpm: {rate: soon}}")).rejects.toThrow(/rpm/);
  await expect(DevServer.start({}, { binary: "/no/such/weir" })).rejects.toThrow(/WEIR_BIN/);
});
