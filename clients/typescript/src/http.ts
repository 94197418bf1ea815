import http from "node:http";
import https from "node:https";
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

/** Kept connections to one server. This is not `fetch`, which cannot say whether a request that timed out had left. */
export class Connections {
  readonly #secure: boolean;
  readonly #agent: http.Agent;

  constructor(url: URL) {
    this.#secure = url.protocol === "https:";
    this.#agent = new (this.#secure ? https : http).Agent({ keepAlive: true, timeout: IDLE_MS });
  }

  send({ method, url, headers, body }: HttpRequest, timeoutMs: number): Promise<HttpReply | NoReply> {
    return new Promise((resolve) => {
      const request = (this.#secure ? https : http).request(url, { method, headers, agent: this.#agent });
      let maybeSent = false;
      const finish = (outcome: HttpReply | NoReply) => {
        clearTimeout(timer);
        resolve(outcome);
      };
      const fail = (error: Error) => {
        finish({ error, maybeSent });
        request.destroy();
      };
      const timer = setTimeout(() => fail(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
      request.on("error", fail);
      request.on("socket", (socket) => {
        if (request.reusedSocket) {
          maybeSent = true;
        } else {
          socket.once(this.#secure ? "secureConnect" : "connect", () => {
            maybeSent = true;
          });
        }
      });
      request.on("response", (reply) => {
        text(reply).then((body) => finish({ status: reply.statusCode ?? 0, headers: reply.headers, body }), fail);
      });
      // With a string, Node would write the headers in the body's encoding.
      request.end(body === undefined ? undefined : Buffer.from(body));
    });
  }

  close(): void {
    this.#agent.destroy();
  }
}
