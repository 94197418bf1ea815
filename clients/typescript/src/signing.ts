import { createHash, createHmac, type Hash, type Hmac } from "node:crypto";
import { WeirError } from "./errors.js";
import type { HttpRequest } from "./http.js";

export interface Credentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

/** Asked before each request. The AWS SDK's providers fit. */
export type CredentialProvider = () => Promise<Credentials>;

/** The region in the name of an API Gateway host, private ones included. */
export function gatewayRegion(url: URL): string | undefined {
  return /\.execute-api\.([a-z0-9-]+)\.(vpce\.)?amazonaws\.com(\.cn)?$/.exec(url.hostname)?.[1];
}

class Sha256 {
  readonly #hash: Hash | Hmac;

  constructor(secret?: string | ArrayBuffer | ArrayBufferView) {
    this.#hash = secret ? createHmac("sha256", secret as string | Uint8Array) : createHash("sha256");
  }

  update(data: Uint8Array): void {
    this.#hash.update(data);
  }

  async digest(): Promise<Uint8Array> {
    return this.#hash.digest();
  }
}

/** Signs for API Gateway. The AWS packages load at the first request, so a client that does not sign never loads them. */
export class Signer {
  readonly #region: string;
  readonly #given: CredentialProvider | undefined;
  #chain: CredentialProvider | undefined;

  constructor(region: string, credentials: CredentialProvider | undefined) {
    this.#region = region;
    this.#given = credentials;
  }

  async credentials(): Promise<Credentials> {
    try {
      if (this.#given) return await this.#given();
      const { defaultProvider } = await import("@aws-sdk/credential-provider-node");
      this.#chain ??= defaultProvider({ ignoreCache: true });
      return await this.#chain();
    } catch (cause) {
      throw new WeirError(`there are no AWS credentials to sign with: ${cause}`, { cause });
    }
  }

  /** Looks again after `rejected` failed. The chain renews what has an expiry, but keeps a file's keys for ever. */
  async hasOtherThan(rejected: Credentials): Promise<boolean> {
    this.#chain = undefined;
    const found = await this.credentials();
    return found.accessKeyId !== rejected.accessKeyId || found.sessionToken !== rejected.sessionToken;
  }

  async sign(request: HttpRequest, credentials: Credentials): Promise<HttpRequest> {
    const { SignatureV4 } = await import("@smithy/signature-v4");
    const { method, url, body } = request;
    const signer = new SignatureV4({ service: "execute-api", region: this.#region, credentials, sha256: Sha256 });
    const signed = await signer.sign({
      method,
      protocol: url.protocol,
      hostname: url.hostname,
      path: url.pathname,
      query: Object.fromEntries(url.searchParams),
      headers: { host: url.host },
      body,
    });
    return { ...request, headers: { ...request.headers, ...signed.headers } };
  }
}
