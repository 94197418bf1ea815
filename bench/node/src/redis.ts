// One busy key through rate-limiter-flexible. Arguments: CLIENT PORT MILLISECONDS CALLERS [PACE]

import { Redis } from "ioredis";
import { RateLimiterRedis } from "rate-limiter-flexible";
import { createClient } from "redis";
import { measure } from "./figures.js";

const [name, ...numbers] = process.argv.slice(2);
const [port, milliseconds, callers, pace] = numbers.map(Number);
const host = "127.0.0.1";

const storeClient =
  name === "node-redis"
    ? await createClient({ socket: { host, port } }).connect()
    : new Redis({ host, port, enableAutoPipelining: name === "ioredis-pipelined" });
const limiter = new RateLimiterRedis({
  storeClient,
  useRedisPackage: name === "node-redis",
  points: 1_000_000_000,
  duration: 60,
});
const call = async (): Promise<boolean> => (await limiter.consume("key-0")).remainingPoints > 0;

async function redisCpuSeconds(): Promise<number> {
  const times = (await storeClient.info("cpu")).matchAll(/^used_cpu_(?:sys|user):([\d.]+)/gm);
  return [...times].reduce((sum, [, seconds]) => sum + Number(seconds), 0);
}

// Without pauses, so that the compiler has done its work whatever the pace.
await measure(call, { milliseconds: 1000, callers });
const before = await redisCpuSeconds();
const figures = await measure(call, { milliseconds, callers, pace });
figures.cpu_seconds += (await redisCpuSeconds()) - before;
console.log(JSON.stringify(figures));
await storeClient.quit();
