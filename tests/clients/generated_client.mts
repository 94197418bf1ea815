// Uses openapi-fetch with the types that openapi-typescript generates. scripts/client-check runs it.

import createClient from "openapi-fetch";
import type { paths } from "./weir.js";

declare const process: { argv: string[] };

function check(holds: unknown, reply: unknown): asserts holds {
  if (!holds) throw new Error(`unexpected reply: ${JSON.stringify(reply)}`);
}

const client = createClient<paths>({ baseUrl: process.argv[2] });
const params = { path: { namespace: "typescript" } };

const spend = (tokens: number) =>
  client.POST("/v1/{namespace}/acquire", { params, body: { entity: "ada", consume: { tokens } } });

const applied = await client.PUT("/v1/{namespace}/policy", {
  params,
  body: { limits: { daily: { unit: "tokens", capacity: 1000, reset_after: "1day" } } },
});
check(applied.data?.revision === 1, applied);

const policy = await client.GET("/v1/{namespace}/policy", { params });
check(policy.data?.limits?.daily?.capacity === 1000, policy);

const decision = await spend(500);
check(decision.data?.lease && decision.data.limits[0].remaining === 500, decision);

const renewed = await client.POST("/v1/{namespace}/renew", { params, body: { lease: decision.data.lease } });
check(renewed.data?.lease, renewed);

const settled = await client.POST("/v1/{namespace}/settle", {
  params,
  body: { lease: renewed.data.lease, consumed: { tokens: 730 } },
});
check(settled.data?.replayed === false, settled);

const refusal = await spend(500);
check(refusal.error && "limits" in refusal.error && refusal.error.limits[0].remaining === 270, refusal);

const added = await client.POST("/v1/{namespace}/top-up", {
  params,
  body: { entity: "ada", limit: "daily", amount: 30, expires: "never" },
});
check(added.data?.remaining === 300, added);

// @ts-expect-error: the types know that a request needs an entity.
const problem = await client.POST("/v1/{namespace}/acquire", { params, body: {} });
check(problem.error?.code === "invalid-request", problem);

console.log("The generated TypeScript client works.");
