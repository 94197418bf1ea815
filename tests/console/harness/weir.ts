import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";

const BINARY = process.env.WEIR_BIN || fileURLToPath(new URL("../../../target/debug/weir", import.meta.url));
const PATIENCE_MS = 120_000;

/** The user's own Weir and AWS settings must not reach a test. */
const ENVIRONMENT = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(WEIR|AWS)_/.test(name))),
  AWS_ACCESS_KEY_ID: "dummy",
  AWS_SECRET_ACCESS_KEY: "dummy",
  AWS_REGION: "us-east-1",
  AWS_EC2_METADATA_DISABLED: "true",
  // So that no answer depends on how busy the machine is.
  WEIR_DEADLINE_MS: "60000",
};

export interface Running {
  /** The first address that the command printed. */
  url: string;
  stop(): Promise<void>;
}

/** Runs `weir ARGS` until it is stopped, and waits for it to print an address that matches. */
export async function run(
  args: string[],
  env: Record<string, string> = {},
  address = /(http:\S+)\s/,
): Promise<Running> {
  const child = spawn(BINARY, args, { env: { ...ENVIRONMENT, ...env } });
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  const closed = once(child, "close");
  const timer = setTimeout(kill, PATIENCE_MS);
  let output = "";
  const printed = new Promise<string>((resolve) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (chunk: string) => {
        output += chunk;
        const url = address.exec(output)?.[1];
        if (url) resolve(url);
      });
    }
  });
  const url = await Promise.race([printed, closed]).finally(() => clearTimeout(timer));
  if (typeof url !== "string") throw new Error(`weir ${args[0]} did not start: ${output}`);
  const stop = async () => {
    process.off("exit", kill);
    kill();
    await closed;
  };
  return { url, stop };
}

export interface DevOptions {
  /** YAML or JSON text, or an object, for the namespace `default`. */
  policy?: string | object;
  /** Where the clock stands until `advance`. */
  clock?: string;
  /** More flags for `weir dev`. */
  args?: string[];
}

// biome-ignore lint/suspicious/noExplicitAny: a test says what it expects of a reply by asserting on it
export type Json = any;

/** A `weir dev` on a free port, with a manual clock and stream, and its API. */
export class Dev {
  private constructor(
    readonly url: string,
    readonly stop: () => Promise<void>,
  ) {}

  static async start({ policy, clock = "2027-03-01T10:00:00Z", args = [] }: DevOptions = {}): Promise<Dev> {
    const flags = ["dev", "--port", "0", "--manual-stream", "--manual-clock", clock, ...args];
    const { url, stop } = await run(flags, {}, /listening on (http:\S+)\s/);
    const dev = new Dev(url, stop);
    try {
      if (policy !== undefined) await dev.api("PUT", "policy", policy);
    } catch (error) {
      await stop();
      throw error;
    }
    return dev;
  }

  /** Calls the API. A path without a leading slash is under `/v1/default/`. A string is sent as YAML. */
  async call(method: string, path: string, body?: string | object): Promise<{ status: number; body: Json }> {
    const yaml = typeof body === "string";
    const response = await fetch(new URL(path, `${this.url}/v1/default/`), {
      method,
      headers: { "content-type": yaml ? "application/yaml" : "application/json" },
      body: yaml ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const json = response.headers.get("content-type")?.includes("json");
    return { status: response.status, body: json ? JSON.parse(text) : text };
  }

  /** As `call`, but gives the body alone, and throws unless the call succeeded. */
  async api(method: string, path: string, body?: string | object): Promise<Json> {
    const reply = await this.call(method, path, body);
    if (reply.status >= 300) throw new Error(`${method} ${path}: ${reply.status} ${JSON.stringify(reply.body)}`);
    return reply.body;
  }

  get(path: string, query: Record<string, string> = {}): Promise<Json> {
    return this.api("GET", `${path}?${new URLSearchParams(query)}`);
  }

  /** Sends one acquire, and gives its status. */
  async acquire(request: object): Promise<number> {
    return (await this.call("POST", "acquire", request)).status;
  }

  async advance(ms: number): Promise<void> {
    await this.api("POST", "/_dev/clock", { advance_ms: ms });
  }

  /** Brings usage and alerts up to date. */
  async stream(): Promise<void> {
    await this.api("POST", "/_dev/stream", {});
  }
}
