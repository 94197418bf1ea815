// One caller's acquires, through the package or as bare HTTP. Arguments: package|bare PORT MILLISECONDS

import http from "node:http";
import { json } from "node:stream/consumers";
import { Weir } from "weir-client";
import { type Call, measure } from "./figures.js";

const [way, port, milliseconds] = process.argv.slice(2);
const url = `http://127.0.0.1:${port}`;

function throughPackage(): Call {
  const weir = new Weir({ url });
  return async () => (await weir.acquire("key-0", "chat")).allowed;
}

function bare(): Call {
  const options = { method: "POST", agent: new http.Agent({ keepAlive: true }) };
  return async () => {
    const reply = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const request = http.request(`${url}/v1/default/acquire`, options, resolve).on("error", reject);
      request.end(JSON.stringify({ entity: "key-0", resource: "chat" }));
    });
    return ((await json(reply)) as { allowed: boolean }).allowed;
  };
}

const call = way === "package" ? throughPackage() : bare();
await measure(call, { milliseconds: 1000, callers: 1 });
console.log(JSON.stringify(await measure(call, { milliseconds: Number(milliseconds), callers: 1 })));
