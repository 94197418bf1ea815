import { type Problem, Refused, Unavailable, WeirError } from "./errors.js";
import type { HttpReply } from "./http.js";

const REFUSALS: Record<number, string> = { 402: "used-up", 403: "disabled", 429: "quota-exceeded" };

/** The headers that are meant for the end user. */
export function limitHeaders(reply: HttpReply): Record<string, string> {
  const kept = Object.entries(reply.headers).filter(([name]) => /^(retry-after$|(x-)?ratelimit)/.test(name));
  return Object.fromEntries(kept.map(([name, value]) => [name, String(value)]));
}

function jsonObject(body: string): Record<string, unknown> | undefined {
  try {
    const value = JSON.parse(body);
    return typeof value === "object" && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}

/** What a reply other than a success means. Weir's own errors have a `code`, and a gateway's or a proxy's do not. */
export function errorIn(reply: HttpReply): WeirError | undefined {
  const { status, body } = reply;
  const json = jsonObject(body);
  if (json && status >= 200 && status < 300) return undefined;
  if (typeof json?.code !== "string" || typeof json.detail !== "string") {
    const said = JSON.stringify(body.slice(0, 200));
    const hint =
      status === 403 ? ". API Gateway says this to a call that is unsigned, or whose role lacks the grant" : "";
    const message = `${status} from something other than Weir: ${said}${hint}`;
    return status === 408 || status === 429 || status >= 500
      ? new Unavailable(message, { status })
      : new WeirError(message, { status });
  }
  const problem = json as unknown as Problem;
  const { code, detail } = problem;
  if (REFUSALS[status] === code) return new Refused(status, problem, limitHeaders(reply), body);
  if (status === 503 || code === "in-progress") return new Unavailable(detail, { status, code });
  return new WeirError(detail, { status, code });
}
