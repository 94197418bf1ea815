// Acquires on an estimate, waiting out any Retry-After, and settles the true total.
// Usage: node client.mjs API_URL/v1/NAMESPACE ENTITY. It needs `npm install`, and AWS credentials in the environment.

import { setTimeout as sleep } from "node:timers/promises";
import { AwsClient } from "aws4fetch";

const aws = new AwsClient({
  accessKeyId: process.env.AWS_ACCESS_KEY_ID,
  secretAccessKey: process.env.AWS_SECRET_ACCESS_KEY,
  sessionToken: process.env.AWS_SESSION_TOKEN,
  region: process.env.AWS_REGION,
  service: "execute-api",
  retries: 0, // an acquire that is sent again without an Idempotency-Key can be charged twice
});

/** @type {(url: string, body: object) => Promise<{lease?: string}>} */
async function post(url, body) {
  for (;;) {
    const reply = await aws.fetch(url, { method: "POST", body: JSON.stringify(body) });
    const text = await reply.text();
    if (reply.ok) return JSON.parse(text);
    if (reply.status !== 429) throw new Error(`${reply.status}: ${text}`);
    // API Gateway's own 429 has no Retry-After.
    const seconds = Number(reply.headers.get("retry-after") ?? 1);
    console.log(`waiting ${seconds} s`);
    await sleep(seconds * 1000);
  }
}

const [base, entity] = process.argv.slice(2);
const { lease } = await post(`${base}/acquire`, { entity, resource: "chat", consume: { tokens: 500 } });
// The work goes here. A degraded admission has no lease.
if (lease) {
  await post(`${base}/settle`, { lease, consumed: { tokens: 730 } });
  console.log("settled");
}
