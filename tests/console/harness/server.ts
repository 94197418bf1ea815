import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import type { Running } from "./weir.js";

/** Answers on a free port of this machine. */
export async function listen(answer: RequestListener): Promise<Running> {
  const server = createServer(answer);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = async () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, stop };
}
