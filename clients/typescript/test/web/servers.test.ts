import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { limit } from "../../src/hono.js";
import type { Weir } from "../../src/index.js";
import { DevServer } from "../../src/testing.js";
import { expressApp, honoApp, left, POLICY, serve } from "./apps.js";

let dev: DevServer;
let weir: Weir;
let key: string;
beforeAll(async () => {
  dev = await DevServer.start(POLICY);
  weir = dev.client();
});
afterAll(() => dev.stop());
beforeEach(() => {
  key = randomUUID();
});

const never = new Promise(() => {});
const eventually = () => expect.poll(() => left(weir, key), { timeout: 30_000 });

async function problemIn(reply: Response): Promise<[number, string]> {
  expect(reply.headers.get("content-type")).toBe("application/problem+json");
  return [reply.status, ((await reply.json()) as { code: string }).code];
}

describe.each([
  ["Express", expressApp],
  ["Hono", honoApp],
])("%s", (_, app) => {
  test("an admitted response has Weir's headers, and a refusal has its body too", async () => {
    const onHandled = vi.fn();
    const url = `${await serve(app(weir, { onHandled }))}/plain?key=${key}&resource=`;
    const admitted = await fetch(`${url}once`);
    expect([await admitted.text(), admitted.headers.get("x-ratelimit-remaining")]).toEqual(["hello", "0"]);
    expect(admitted.headers.get("content-type")).toMatch(/^text\//);

    const refused = await fetch(`${url}once`);
    expect(refused.headers.get("retry-after")).toBe("60");
    expect(await refused.clone().json()).toMatchObject({ "violated-policies": ["rpm"] });
    expect(await problemIn(refused)).toEqual([429, "quota-exceeded"]);
    expect(await problemIn(await fetch(`${url}empty`))).toEqual([402, "used-up"]);
    await weir.block(key);
    await dev.advanceMs(10_000); // Until then, Weir may decide on the record that it has cached.
    expect(await problemIn(await fetch(`${url}slot`))).toEqual([403, "disabled"]);
    expect(onHandled).toHaveBeenCalledOnce();
  });

  test("a key that is missing or cannot be an id is answered, even while Weir is away", async () => {
    const away = await serve((request) => request.socket.destroy());
    const lenient = dev.client({ url: away, onUnavailable: "allow", onWarning: () => {} });
    for (const client of [weir, lenient]) {
      const url = `${await serve(app(client, {}))}/plain?resource=once`;
      for (const query of ["", "&key="]) expect(await problemIn(await fetch(url + query))).toEqual([401, "no-key"]);
      for (const bad of ["a%00b", "a%0A", "%C2%85", "é".repeat(129)]) {
        expect(await problemIn(await fetch(`${url}&key=${bad}`))).toEqual([400, "invalid-key"]);
      }
      expect((await fetch(`${url}&key=${key}${"é".repeat(110)}`)).status).toBe(200);
    }
  });

  test("when Weir is unreachable, the answer is a 503 that does not name it", async () => {
    const onWarning = vi.fn();
    const away = dev.client({ url: await serve((request) => request.socket.destroy()), onWarning });
    const reply = await fetch(`${await serve(app(away, {}))}/plain?key=${key}&resource=once`);
    expect(await reply.clone().text()).not.toContain("127.0.0.1");
    expect(await problemIn(reply)).toEqual([503, "unavailable"]);
    expect(onWarning).toHaveBeenCalledOnce();
  });

  test("the application's own mistake goes to its error handler", async () => {
    const onHandled = vi.fn();
    const url = await serve(app(weir, { onHandled }));
    expect((await fetch(`${url}/plain?key=${key}&resource=unlimited`)).status).toBe(500);
    expect(onHandled).not.toHaveBeenCalled();
  });

  test("a stream holds its slot to the end, and is charged its true total", async () => {
    const events = new EventEmitter();
    const url = `${await serve(app(weir, { finish: once(events, "finish") }))}/stream?key=${key}&resource=slot`;
    const reply = await fetch(url);
    expect((await fetch(url)).status).toBe(429);
    events.emit("finish");
    expect(await reply.text()).toBe("firstlast");
    await eventually().toEqual({ slots: 1, calls: 4, tpd: 70 });
  });

  test("hanging up on a stream frees its slot, and earns no refund", async () => {
    const url = await serve(app(weir, { finish: never, onError: "refund" }));
    const client = new AbortController();
    await fetch(`${url}/stream?key=${key}&resource=slot`, { signal: client.signal });
    expect(await left(weir, key)).toEqual({ slots: 0, calls: 4, tpd: 90 });
    client.abort();
    await eventually().toEqual({ slots: 1, calls: 4, tpd: 97 });
  });

  test("hanging up during the acquire gives everything back, and the handler never runs", async () => {
    const events = new EventEmitter();
    const slowWeir = await serve(async (request, response) => {
      const reply = await fetch(dev.url + request.url, { method: "POST", body: await text(request) });
      if (request.url?.endsWith("/acquire")) await Promise.all([once(events, "closed"), events.emit("charged")]);
      response.writeHead(reply.status).end(await reply.text());
    });
    const onHandled = vi.fn();
    const listener = app(dev.client({ url: slowWeir }), { onHandled });
    const url = await serve((request, response) => {
      response.once("close", () => events.emit("closed"));
      listener(request, response);
    });
    const client = new AbortController();
    const reply = fetch(`${url}/plain?key=${key}&resource=slot`, { signal: client.signal });
    await once(events, "charged");
    expect(await left(weir, key)).toEqual({ slots: 0, calls: 4, tpd: 90 });
    client.abort();
    await expect(reply).rejects.toThrow();
    await eventually().toEqual({ slots: 1, calls: 5, tpd: 100 });
    expect(onHandled).not.toHaveBeenCalled();
  });

  test.each([
    [undefined, { slots: 1, calls: 4, tpd: 90 }],
    ["refund", { slots: 1, calls: 5, tpd: 100 }],
  ] as const)("a handler that throws frees its slot, with onError %s", async (onError, balances) => {
    const url = await serve(app(weir, { onError }));
    expect((await fetch(`${url}/broken?key=${key}&resource=slot`)).status).toBe(500);
    await eventually().toEqual(balances);
  });

  test("hanging up frees the slot of a pipelined request that waits behind another", async () => {
    const url = new URL(await serve(app(weir, { finish: never })));
    const socket = connect(Number(url.port), url.hostname);
    for (const id of [randomUUID(), key])
      socket.write(`GET /stream?key=${id}&resource=slot HTTP/1.1\r\nHost: a\r\n\r\n`);
    await eventually().toMatchObject({ slots: 0 });
    socket.destroy();
    await eventually().toMatchObject({ slots: 1 });
  });

  test("a HEAD frees its slot", async () => {
    const url = await serve(app(weir, {}));
    expect((await fetch(`${url}/plain?key=${key}&resource=slot`, { method: "HEAD" })).status).toBe(200);
    await eventually().toEqual({ slots: 1, calls: 4, tpd: 90 });
  });

  test("a forwarded address counts only from a trusted proxy", async () => {
    const visitor = app === expressApp ? "192.0.2.1" : "192.0.2.2";
    const headers = { "x-forwarded-for": `203.0.113.9, ${visitor}` };
    const charged = async (trustedProxies: string[]) => {
      const url = await serve(app(weir, { trustedProxies }));
      return (await fetch(`${url}/plain?resource=empty`, { headers })).json();
    };
    expect(await charged([])).toMatchObject({ limits: [{ entity: "ip:127.0.0.1" }] });
    expect(await charged(["127.0.0.1"])).toMatchObject({ limits: [{ entity: `ip:${visitor}` }] });
  });
});

describe("Hono's bodies", () => {
  const limited = () => new Hono().use(limit(weir, { key: () => key, resource: "slot", onError: "refund" }));

  test("with no server, the lease is settled by the time that the body has been read", async () => {
    const reply = await limited()
      .get("/", (c) => {
        c.header("set-cookie", "a=1", { append: true });
        c.header("set-cookie", "b=2", { append: true });
        return c.json({ ok: true }, 201);
      })
      .request("/");
    expect([reply.status, reply.headers.getSetCookie(), await reply.json()]).toEqual([
      201,
      ["a=1", "b=2"],
      { ok: true },
    ]);
    expect(await left(weir, key)).toMatchObject({ slots: 1, calls: 4 });
  });

  test("a response whose headers are immutable gets Weir's too", async () => {
    const reply = await limited()
      .get("/", () => Response.redirect("http://127.0.0.1/next", 302))
      .request("/");
    expect([reply.status, reply.headers.has("ratelimit")]).toEqual([302, true]);
    expect(await left(weir, key)).toMatchObject({ slots: 1, calls: 4 });
  });

  test("one that breaks is a failure", async () => {
    const broken = new ReadableStream({ pull: (controller) => controller.error(new Error("broken")) });
    const reply = await limited()
      .get("/", (c) => c.body(broken))
      .request("/");
    await expect(reply.text()).rejects.toThrow("broken");
    expect(await left(weir, key)).toMatchObject({ slots: 1, calls: 5 });
  });

  test("one that outer middleware drops frees its slot", async () => {
    const app = new Hono()
      .use(async (c, next) => {
        await next();
        c.res = new Response("replaced");
      })
      .route(
        "/",
        limited().get("/", (c) => c.body(new ReadableStream())),
      );
    const url = await serve(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
    expect(await (await fetch(url)).text()).toBe("replaced");
    await eventually().toMatchObject({ slots: 1, calls: 4 });
  });
});
