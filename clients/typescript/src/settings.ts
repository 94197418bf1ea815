import { CLOCK, type Clock, realClock } from "./clock.js";
import { type CredentialProvider, gatewayRegion, Signer } from "./signing.js";

export interface WeirOptions {
  /** Where Weir is. By default `WEIR_URL`. */
  url?: string;
  /** By default `WEIR_NAMESPACE`, or else `default`. */
  namespace?: string;
  /** A bearer token for `weir serve`. By default `WEIR_TOKEN`. */
  token?: string;
  /** Whether to sign for IAM. By default, only if the URL is API Gateway's. */
  sign?: boolean;
  /** The region to sign for. By default the URL's, or else `AWS_REGION` or `AWS_DEFAULT_REGION`. */
  region?: string;
  /** What to sign with. By default the standard AWS chain. */
  credentials?: CredentialProvider;
  /** How long one attempt may take. By default 5000. */
  timeoutMs?: number;
  /** If no decision comes: throw `Unavailable` (the default), or admit the request uncounted. */
  onUnavailable?: "throw" | "allow";
  /** Told of failures that are not thrown, such as a lost renewal. By default `process.emitWarning`. */
  onWarning?: (error: Error) => void;
}

export interface Settings {
  /** The namespace's URL, with a trailing slash. */
  base: URL;
  token: string | undefined;
  signer: Signer | undefined;
  timeoutMs: number;
  onUnavailable: "throw" | "allow";
  warn: (error: Error) => void;
  clock: Clock;
}

/** Node fires a timer that is longer than this at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function oneOf<T extends string>(name: string, value: T, choices: readonly T[]): T {
  if (!choices.includes(value)) throw new TypeError(`${name} must be ${choices.join(" or ")}, not ${value}`);
  return value;
}

export function milliseconds(name: string, value: number, least: number): number {
  if (!(typeof value === "number" && value >= least)) {
    throw new RangeError(`${name} must be a number from ${least}, not ${value}`);
  }
  return Math.min(value, LONGEST_TIMER_MS);
}

export function settingsFrom(options: WeirOptions & { [CLOCK]?: Clock }): Settings {
  const base = baseUrl(
    options.url ?? process.env.WEIR_URL,
    options.namespace ?? (process.env.WEIR_NAMESPACE || "default"),
  );
  const signs = options.sign ?? (!options.token && gatewayRegion(base) !== undefined);
  if (signs && options.token) throw new TypeError("give a token or sign, not both");
  const token = signs ? undefined : (options.token ?? process.env.WEIR_TOKEN)?.trim();
  if (token && !/^[!-~]+$/.test(token)) throw new TypeError("the token must be printable ASCII without spaces");
  return {
    base,
    token,
    signer: signs ? new Signer(region(options, base), options.credentials) : undefined,
    timeoutMs: milliseconds("timeoutMs", options.timeoutMs ?? 5000, 1),
    onUnavailable: oneOf("onUnavailable", options.onUnavailable ?? "throw", ["throw", "allow"]),
    warn: options.onWarning ?? ((error) => process.emitWarning(error)),
    clock: options[CLOCK] ?? realClock,
  };
}

function baseUrl(url: string | undefined, namespace: string): URL {
  if (!url) throw new TypeError("Weir needs a URL: set WEIR_URL, or pass { url }");
  if (!/^https?:\/\/[^?#@]+$/i.test(url) || !URL.canParse(url)) {
    throw new TypeError("Weir's URL must start with http:// or https://, and have no user, query or fragment");
  }
  if (!/^[a-z0-9][a-z0-9-]{0,62}$/.test(namespace)) {
    throw new TypeError(`a namespace is 1 to 63 of a-z, 0-9 and -, not ${JSON.stringify(namespace)}`);
  }
  return new URL(`${url.replace(/\/+$/, "")}/v1/${namespace}/`);
}

function region(options: WeirOptions, url: URL): string {
  const found = options.region || gatewayRegion(url) || process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION;
  if (!found) throw new TypeError("signing needs a region: set AWS_REGION, or pass { region }");
  return found;
}
