import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import aws4 from "aws4";
import { expect, onTestFinished, test, vi } from "vitest";
import type { Credentials } from "../src/index.js";
import { FORBIDDEN, type Seen, start } from "./support.js";

const POLICY = "limits: {rpm: {rate: 10/min}}";
const SIGNED = { sign: true, region: "eu-west-1" };

/** What another implementation of Signature Version 4 makes of the request as it arrived. */
function expected({ method, path, body, headers }: Seen, credentials: Credentials): unknown {
  const names = /SignedHeaders=([^,]+)/.exec(headers.authorization ?? "")?.[1]?.split(";") ?? [];
  const signed = Object.fromEntries(names.map((name) => [name, headers[name]]));
  const request = { service: "execute-api", region: "eu-west-1", doNotModifyHeaders: true };
  const signer = new aws4.RequestSigner({ ...request, method, path, body, headers: signed }, credentials);
  return Object.assign(signer, { datetime: headers["x-amz-date"] }).authHeader();
}

/** Leaves the standard chain nothing but a credentials file, and gives what writes a key to it. */
function credentialsFile(): (key: string) => void {
  const folder = mkdtempSync(join(tmpdir(), "weir-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const name of Object.keys(process.env)) if (name.startsWith("AWS_")) vi.stubEnv(name, undefined);
  vi.stubEnv("AWS_EC2_METADATA_DISABLED", "true");
  vi.stubEnv("AWS_CONFIG_FILE", join(folder, "config"));
  vi.stubEnv("AWS_SHARED_CREDENTIALS_FILE", join(folder, "credentials"));
  return (key) =>
    writeFileSync(join(folder, "credentials"), `[default]\naws_access_key_id=${key}\naws_secret_access_key=dummy\n`);
}

const keyOf = ({ headers }: Seen) => /Credential=(\w+)/.exec(headers.authorization ?? "")?.[1];

test("bodies and queries are signed, each with the credentials of its moment", async () => {
  const issued = [1, 2, 3].map((n) => ({ accessKeyId: `KEY${n}`, secretAccessKey: `s${n}`, sessionToken: `t${n}` }));
  const queue = [...issued];
  const { weir, seen } = await start(POLICY, { ...SIGNED, credentials: async () => queue.shift() as Credentials });
  await weir.acquire("é", "chat");
  await weir.putEntity("a b+c/é'(*)~%", { name: "Zoë" });
  await weir.usage({ to: "2027-03-02T00:00:00+01:00", entity: "é" }).next();
  expect(seen.map(({ headers }) => headers["x-amz-security-token"])).toEqual(["t1", "t2", "t3"]);
  expect(seen.map(({ headers }) => headers.authorization)).toEqual(
    issued.map((credentials, index) => expected(seen[index] as Seen, credentials)),
  );
});

test("keys that are replaced in their file are picked up once the gateway rejects the old ones", async () => {
  const write = credentialsFile();
  const { weir, seen, faults } = await start(POLICY, SIGNED);
  write("OLD");
  await weir.acquire("a");
  write("NEW");
  faults.push(FORBIDDEN);
  await weir.acquire("a");
  faults.push(FORBIDDEN);
  await expect(weir.acquire("a")).rejects.toMatchObject({ name: "WeirError", status: 403 });
  expect(seen.map(keyOf)).toEqual(["OLD", "OLD", "NEW", "NEW"]);
});

test("missing credentials are an error even under onUnavailable allow, until some appear", async () => {
  const write = credentialsFile();
  const { weir, seen } = await start(POLICY, { ...SIGNED, onUnavailable: "allow" });
  await expect(weir.acquire("a")).rejects.toThrow(/no AWS credentials/);
  write("LATE");
  await weir.acquire("a");
  expect(seen.map(keyOf)).toEqual(["LATE"]);
});

test("a token is sent as a bearer", async () => {
  const { weir, seen } = await start(POLICY, { token: "secret\n" });
  await weir.acquire("a");
  expect(seen[0]?.headers.authorization).toBe("Bearer secret");
});
