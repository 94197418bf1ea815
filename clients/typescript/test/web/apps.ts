/** One application in each framework: `/plain`, `/broken` and `/stream`, limited by the query's `key` and `resource`. */

import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import express from "express";
import { Hono } from "hono";
import { stream } from "hono/streaming";
import { onTestFinished } from "vitest";
import * as forExpress from "../../src/express.js";
import * as forHono from "../../src/hono.js";
import type { Weir } from "../../src/index.js";

export const POLICY = `
units: [tokens]
resources:
  once: {limits: {rpm: {rate: 1/min}}}
  empty: {limits: {wallet: {capacity: 0, reset: never}}}
  slot: {limits: {slots: {concurrent: 1}, calls: {capacity: 5, reset: never}, tpd: {unit: tokens, capacity: 100, reset: never}}}
`;

/** What each limit of `slot` has left. */
export async function left(weir: Weir, entity: string): Promise<Record<string, unknown>> {
  const { limits } = await weir.check(entity, "slot");
  return Object.fromEntries(limits.map((limit) => [limit.name, Number(limit.remaining)]));
}

export interface Setup {
  onError?: "refund";
  /** Keys by address, with these proxies. */
  trustedProxies?: string[];
  /** `/stream` sends "first", and "last" once this is done. */
  finish?: Promise<unknown>;
  onHandled?: () => void;
}

export function expressApp(weir: Weir, { onError, trustedProxies, finish, onHandled }: Setup): RequestListener {
  const key = trustedProxies ? forExpress.byAddress({ trustedProxies }) : undefined;
  return express()
    .use(
      forExpress.limit(weir, {
        key: key ?? ((request) => request.query.key as string),
        resource: (request) => request.query.resource as string,
        amounts: (request) => ({ tokens: Number(request.query.tokens ?? 10) }),
        onError,
      }),
    )
    .use((_request, _response, next) => {
      onHandled?.();
      next();
    })
    .get("/plain", (_, response) => response.send("hello"))
    .get("/broken", () => Promise.reject(new Error("broken")))
    .get("/stream", async (_, response) => {
      response.locals.lease.consumed({ tokens: 3 });
      response.write("first");
      await finish;
      response.locals.lease.consumed({ tokens: 30 });
      response.end("last");
    });
}

export function honoApp(weir: Weir, { onError, trustedProxies, finish, onHandled }: Setup): RequestListener {
  const app = new Hono()
    .onError((_, c) => c.text("broken", 500))
    .use(
      forHono.limit(weir, {
        key: trustedProxies ? forHono.byAddress({ trustedProxies }) : (c) => c.req.query("key"),
        resource: (c) => c.req.query("resource") ?? "",
        amounts: (c) => ({ tokens: Number(c.req.query("tokens") ?? 10) }),
        onError,
      }),
    )
    .use((_, next) => {
      onHandled?.();
      return next();
    })
    .get("/plain", (c) => c.text("hello"))
    .get("/broken", () => Promise.reject(new Error("broken")))
    .get("/stream", (c) =>
      stream(c, async (body) => {
        c.var.lease.consumed({ tokens: 3 });
        await body.write("first");
        await finish;
        c.var.lease.consumed({ tokens: 30 });
        await body.write("last");
      }),
    );
  return getRequestListener(app.fetch, { overrideGlobalObjects: false });
}

/** Serves on loopback until the test ends, and gives the URL. */
export async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
