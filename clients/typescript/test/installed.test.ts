// The package as a user gets it: built, and installed outside the checkout.
import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { DevServer } from "../src/testing.js";

vi.setConfig({ testTimeout: 300_000, hookTimeout: 300_000 });

const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), "weir-installed-"));
const tool = (name: string) => join(PACKAGE, "node_modules/.bin", name);

async function run(cwd: string, command: string, args: string[], env: Record<string, string> = {}): Promise<string> {
  // npm's own variables would point a nested npm at this package.
  const inherited = Object.entries(process.env).filter(([name]) => !/^npm_(package|config_local_prefix)/.test(name));
  const options = { cwd, env: { ...Object.fromEntries(inherited), ...env } };
  try {
    return (await promisify(execFile)(command, args, options)).stdout;
  } catch (error) {
    throw new Error(`${error}\n${(error as { stdout?: string }).stdout}`);
  }
}

function project(name: string): string {
  const folder = join(scratch, name);
  mkdirSync(folder);
  writeFileSync(join(folder, "package.json"), '{"private": true, "type": "module"}');
  return folder;
}

/** It signs, to load the AWS packages, and leaves a lease open, which must not keep it running. */
const PROGRAM = `
const credentials = async () => ({ accessKeyId: "dummy", secretAccessKey: "dummy" });
const weir = new Weir({ sign: true, region: "us-east-1", credentials });
weir.open("ada").then(async (lease) => {
  globalThis.kept = lease;
  console.log(lease.decision.allowed, await weir.acquire("ada").catch((error) => error.status));
});`;

async function admittedThenRefused(folder: string, type: "module" | "commonjs"): Promise<void> {
  await using dev = await DevServer.start("limits: {rpm: {rate: 1/min}}");
  const load = type === "module" ? 'import { Weir } from "weir-client";' : 'const { Weir } = require("weir-client");';
  const env = { WEIR_URL: dev.url, WEIR_NAMESPACE: "default", FORCE_COLOR: "0" };
  expect(await run(folder, "node", [`--input-type=${type}`, "-e", load + PROGRAM], env)).toBe("true 429\n");
}

let app: string;
beforeAll(async () => {
  const packed = await run(PACKAGE, "npm", ["pack", "--pack-destination", scratch]);
  app = project("app");
  await run(app, "npm", ["install", "--prefer-offline", join(scratch, packed.trim().split("\n").at(-1) ?? "")]);
});
afterAll(() => rmSync(scratch, { recursive: true }));

test("from the tarball, by import", () => admittedThenRefused(app, "module"));

test.runIf(process.features.require_module)("from the tarball, by require", () => admittedThenRefused(app, "commonjs"));

// pnpm installs every development dependency to build the package, which is too slow for each change.
test.runIf(process.env.WEIR_CHECK_GIT)("from a git URL, with pnpm", async () => {
  const repository = join(scratch, "repository");
  const filter = (path: string) => !["node_modules", "dist"].includes(basename(path));
  cpSync(PACKAGE, join(repository, "clients/typescript"), { recursive: true, filter });
  const author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"];
  for (const args of [["init"], ["add", "."], [...author, "commit", "-m", "Copy"]]) await run(repository, "git", args);
  const folder = project("from-git");
  const url = `git+${pathToFileURL(repository)}`;
  const commit = (await run(repository, "git", ["rev-parse", "HEAD"])).trim();
  const allowed = `weir-client@${url}#${commit}&path:clients/typescript`;
  writeFileSync(join(folder, "pnpm-workspace.yaml"), JSON.stringify({ onlyBuiltDependencies: [allowed] }));
  await run(folder, tool("pnpm"), ["add", `--store-dir=${join(scratch, "store")}`, `${url}#path:clients/typescript`]);
  await admittedThenRefused(folder, "module");
});

const README_POLICY = `
decimals: { usd: 2 }
units: [input_tokens, output_tokens]
limits: { rpm: { rate: 100/min } }
plans:
  free: {}
  pro: { resources: { chat: { limits: { wallet: { unit: usd, capacity: 0, reset: never } } } } }
`;

test("the code in this README and the root's compiles and runs", async () => {
  const { devDependencies } = JSON.parse(readFileSync(join(PACKAGE, "package.json"), "utf8"));
  const extras = ["@types/node", "@types/express", "express", "hono"].map((name) => `${name}@${devDependencies[name]}`);
  await run(app, "npm", ["install", "--prefer-offline", ...extras]);
  const blocks = ["README.md", "../../README.md"].flatMap((readme) => {
    const found = [...readFileSync(join(PACKAGE, readme), "utf8").matchAll(/^```ts\n(.*?)^```/gms)];
    expect(found, readme).not.toHaveLength(0);
    return found;
  });
  const files = blocks.map(([, code = ""], index) => {
    const client = code.includes("const weir") ? "" : 'const weir = new (await import("weir-client")).Weir();';
    const file = `block${index}.ts`;
    writeFileSync(join(app, file), `${client}\nexport const callModel = async () => ({ tokens: 7 });\n${code}`);
    return file;
  });
  await run(app, tool("tsc"), ["--strict", "--target", "es2022", "--module", "nodenext", ...files]);
  await using dev = await DevServer.start(README_POLICY);
  const env = { WEIR_URL: dev.url, WEIR_NAMESPACE: "default" };
  for (const file of files) await run(app, "node", [file.replace(".ts", ".js")], env);
  expect((await dev.client().balances("acme")).limits).toContainEqual(expect.objectContaining({ remaining: 25.5 }));
});
