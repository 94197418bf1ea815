import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { Connections } from "../src/http.js";
import type { Weir, WeirOptions } from "../src/index.js";
import { DevServer } from "../src/testing.js";

/** What becomes of a request: an answer in Weir's place, a fault, or something to do before it is passed on. */
type Fault = { status: number; body: string } | "lose-reply" | "hang" | (() => unknown);

export interface Seen {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: string;
}

export const THROTTLED = { status: 429, body: '{"message":"Too Many Requests"}' };
export const FORBIDDEN = { status: 403, body: '{"message":"Forbidden"}' };
export const TABLE_DOWN = { status: 503, body: '{"status":503,"code":"unavailable","detail":"the table is down"}' };

/** A real `weir dev` for one test, behind a relay that notes each request and spends one of `faults` on it. */
export async function start(policy: string, options: WeirOptions = {}) {
  const dev = await DevServer.start(policy);
  const upstream = new Connections(new URL(dev.url));
  const faults: Fault[] = [];
  const seen: Seen[] = [];
  const relay = createServer(async (request, response) => {
    const { method = "", url: path = "", headers } = request;
    const body = await text(request);
    seen.push({ method, path, headers, body });
    const fault = faults.shift();
    if (fault === "hang") return;
    if (typeof fault === "object") return response.writeHead(fault.status).end(fault.body);
    if (typeof fault === "function") await fault();
    const key = headers["idempotency-key"];
    const kept: Record<string, string> = key ? { "idempotency-key": String(key) } : {};
    const reply = await upstream.send({ method, url: new URL(path, dev.url), headers: kept, body }, 1e9);
    if (fault === "lose-reply" || "error" in reply) return response.destroy();
    response.writeHead(reply.status, reply.headers).end(reply.body);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  onTestFinished(async () => {
    relay.close().closeAllConnections();
    await dev.stop();
  });
  const { port } = relay.address() as AddressInfo;
  const url = `http://127.0.0.1:${port}`;
  const warnings: Error[] = [];
  const weir = dev.client({ url, timeoutMs: 50_000, onWarning: (error) => warnings.push(error), ...options });
  const routes = () => seen.map(({ path }) => path.split("/").pop());
  return { dev, weir, direct: dev.client({ timeoutMs: 50_000 }), relay, port, url, faults, seen, routes, warnings };
}

/** What each limit of entity `a` on `chat` has left. */
export async function left(weir: Weir): Promise<Record<string, number>> {
  const { limits } = await weir.check("a", "chat", { requests: 0 });
  return Object.fromEntries(limits.map((limit) => [limit.name, limit.remaining]));
}

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}
