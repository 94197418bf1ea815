import http from "node:http";
import https from "node:https";
import type { Duplex } from "node:stream";
import { text } from "node:stream/consumers";

export interface HttpRequest {
  method: string;
  url: URL;
  headers: Record<string, string>;
  body: string | undefined;
}

export interface HttpReply {
  status: number;
  headers: http.IncomingHttpHeaders;
  body: string;
}

export interface NoReply {
  error: Error;
  /** False only if no connection was made, so that the server cannot have seen the request. */
  maybeSent: boolean;
}

// A request on a connection that the server is closing may have been read, so it cannot be retried. Close ours first.
const IDLE_MS = 20_000;
const CONNECTIONS = 64;

/** Kept connections to one server. This is not `fetch`, which cannot say whether a request that timed out had left. */
export class Connections {
  readonly #secure: boolean;
  readonly #agent: http.Agent;
  // `request.reusedSocket` is false for a request that queued for a kept connection.
  readonly #connected = new WeakSet<Duplex>();
  #lastUsed = 0;

  constructor(url: URL) {
    this.#secure = url.protocol === "https:";
    this.#agent = new (this.#secure ? https : http).Agent({
      keepAlive: true,
      timeout: IDLE_MS,
      maxSockets: CONNECTIONS,
    });
    const connect = this.#agent.createConnection.bind(this.#agent);
    this.#agent.createConnection = (...args) => {
      const socket = connect(...args);
      return socket?.prependOnceListener(this.#secure ? "secureConnect" : "connect", () => this.#connected.add(socket));
    };
  }

  send({ method, url, headers, body }: HttpRequest, timeoutMs: number): Promise<HttpReply | NoReply> {
    // A Lambda that was frozen gets here before its overdue timers have closed anything.
    if (Date.now() - this.#lastUsed > IDLE_MS) this.closeIdle();
    this.#lastUsed = Date.now();
    return new Promise((resolve) => {
      const request = (this.#secure ? https : http).request(url, { method, headers, agent: this.#agent });
      const finish = (outcome: HttpReply | NoReply) => {
        clearTimeout(timer);
        resolve(outcome);
      };
      const fail = (error: Error) => {
        finish({ error, maybeSent: request.socket !== null && this.#connected.has(request.socket) });
        request.destroy();
      };
      const timer = setTimeout(() => fail(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
      request.on("error", fail);
      request.on("response", (reply) => {
        text(reply).then((body) => finish({ status: reply.statusCode ?? 0, headers: reply.headers, body }), fail);
      });
      // With a string, Node would write the headers in the body's encoding.
      request.end(body === undefined ? undefined : Buffer.from(body));
    });
  }

  closeIdle(): void {
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }
}
