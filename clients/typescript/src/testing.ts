/// <reference lib="esnext.disposable" preserve="true" />
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CLOCK, ManualClock } from "./clock.js";
import { Connections } from "./http.js";
import { errorIn } from "./replies.js";
import type { WeirOptions } from "./settings.js";
import { Weir } from "./weir.js";

export interface DevServerOptions {
  /** Where the clock stands until `advanceMs`. By default 2027-03-01T10:00:00Z. `"real"` lets it run. */
  clock?: Date | "real" | (string & {});
  /** The `weir` program. By default `WEIR_BIN`, or else the one on the PATH. */
  binary?: string;
}

const PATIENCE_MS = 60_000;

/** A `weir dev` of your own, on a free port, with an empty table. */
export class DevServer implements AsyncDisposable {
  readonly url: string;
  readonly #stop: () => Promise<void>;
  readonly #connections: Connections;
  readonly #clock: ManualClock | undefined;

  private constructor(url: string, stop: () => Promise<void>, manual: boolean) {
    this.#clock = manual ? new ManualClock((ms) => this.#control("clock", { advance_ms: ms })) : undefined;
    this.url = url;
    this.#stop = stop;
    this.#connections = new Connections(new URL(url));
  }

  /** `policy` is YAML or JSON text, an object, or a file's URL. It is applied to the namespace `default`. */
  static async start(policy: string | URL | object, options: DevServerOptions = {}): Promise<DevServer> {
    const { clock = "2027-03-01T10:00:00Z", binary = process.env.WEIR_BIN || "weir" } = options;
    const folder = await mkdtemp(join(tmpdir(), "weir-"));
    try {
      const file = join(folder, "policy.yaml");
      await writeFile(file, await policyText(policy));
      const args = ["dev", "--port", "0", "--policy", file, "--manual-stream"];
      if (clock !== "real") args.push("--manual-clock", new Date(clock).toISOString());
      // The usual second would make answers depend on how busy the machine is.
      const child = spawn(binary, args, { env: { WEIR_DEADLINE_MS: "60000", ...process.env } });
      const stop = stopper(child);
      try {
        return new DevServer(await listening(child), stop, clock !== "real");
      } catch (error) {
        await stop();
        throw error;
      }
    } finally {
      await rm(folder, { recursive: true });
    }
  }

  /** A client on the server's clock: its leases renew as `advanceMs` passes, and `maxWaitMs` moves the clock. */
  client(options: WeirOptions = {}): Weir {
    const defaults = { url: this.url, namespace: "default", token: "", [CLOCK]: this.#clock };
    return new Weir({ ...defaults, ...options });
  }

  /** Moves the clock on. */
  async advanceMs(ms: number): Promise<void> {
    if (!this.#clock) throw new Error("a real clock cannot be advanced");
    if (!(Number.isFinite(ms) && ms >= 0)) throw new RangeError(`the clock only moves forward, so not by ${ms} ms`);
    await this.#clock.sleep(ms);
  }

  /** Brings usage and alerts up to date. */
  runStream(): Promise<void> {
    return this.#control("stream", {});
  }

  stop(): Promise<void> {
    this.#connections.closeIdle();
    return this.#stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  async #control(name: string, body: object): Promise<void> {
    const request = {
      method: "POST",
      url: new URL(`/_dev/${name}`, this.url),
      headers: {},
      body: JSON.stringify(body),
    };
    const outcome = await this.#connections.send(request, PATIENCE_MS);
    const error = "error" in outcome ? outcome.error : errorIn(outcome);
    if (error) throw error;
  }
}

async function policyText(policy: string | URL | object): Promise<string> {
  if (policy instanceof URL) return readFile(policy, "utf8");
  return typeof policy === "string" ? policy : JSON.stringify(policy);
}

/** Gives what ends the child. It also ends when this process exits. */
function stopper(child: ChildProcessWithoutNullStreams): () => Promise<void> {
  const kill = () => child.kill("SIGKILL");
  const closed = new Promise((resolve) => child.once("close", resolve));
  process.once("exit", kill);
  return async () => {
    process.off("exit", kill);
    if (child.pid !== undefined) kill();
    await closed;
  };
}

function listening(child: ChildProcessWithoutNullStreams): Promise<string> {
  let timer: NodeJS.Timeout;
  return new Promise<string>((resolve, reject) => {
    let output = "";
    const fail = (why: string) => reject(new Error(`weir dev did not start: ${why}`));
    const read = (chunk: string) => {
      output += chunk;
      const url = /listening on (http:\S+)\s/.exec(output)?.[1];
      if (!url) return;
      // The pipes go on flowing, so the server never blocks on them.
      child.stdout.off("data", read);
      child.stderr.off("data", read);
      resolve(url);
    };
    child.stdout.setEncoding("utf8").on("data", read);
    child.stderr.setEncoding("utf8").on("data", read);
    child.on("error", (error) => fail(`${error.message}. Put weir on the PATH, or set WEIR_BIN.`));
    child.on("close", () => fail(output.trim()));
    timer = setTimeout(() => fail(`it was not listening after ${PATIENCE_MS} ms. ${output}`), PATIENCE_MS);
  }).finally(() => clearTimeout(timer));
}
