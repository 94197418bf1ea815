/** Stands in for the shop's own sign-in: one account, and signed session tokens. */

import { createHash, timingSafeEqual } from "node:crypto";
import type { APIGatewayProxyEventV2 as Event } from "aws-lambda";
import { jwtVerify, SignJWT } from "jose";

function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set`);
  return value;
}

const sessionKey = Buffer.from(setting("SESSION_KEY"));
const demoPassword = setting("DEMO_PASSWORD");

const digest = (text: string) => createHash("sha256").update(text).digest();

/** What a login's body claims, if it is well formed. */
export function credentials(event: Event): { account: string; password: string } | undefined {
  try {
    const body = Buffer.from(event.body ?? "", event.isBase64Encoded ? "base64" : "utf8");
    const { user, password } = JSON.parse(body.toString());
    if (typeof user !== "string" || typeof password !== "string") return undefined;
    return { account: `account:${user}`, password };
  } catch {
    return undefined;
  }
}

/** Gives a session token if the login's password is right. */
export async function signIn(event: Event): Promise<string | undefined> {
  const claim = credentials(event);
  if (claim?.account !== "account:demo" || !timingSafeEqual(digest(claim.password), digest(demoPassword))) {
    return undefined;
  }
  return new SignJWT({ sub: claim.account })
    .setProtectedHeader({ alg: "HS256" })
    .setExpirationTime("1h")
    .sign(sessionKey);
}

/** Whose session token the request has. A forged or expired one is nobody's. */
export async function account(event: Event): Promise<string | undefined> {
  const token = event.headers.authorization?.replace(/^Bearer /i, "") ?? "";
  const verified = await jwtVerify(token, sessionKey, { algorithms: ["HS256"] }).catch(() => undefined);
  return verified?.payload.sub;
}
