/** A ticket shop whose reservations and logins are limited by Weir. */

import type { APIGatewayProxyEventV2 as Event } from "aws-lambda";
import { Weir } from "weir-client";
import { byAddress, limit } from "weir-client/lambda";
import { account, credentials, signIn } from "./accounts.js";

const weir = new Weir();
const address = byAddress();
const visitor = async (event: Event) => (await account(event)) ?? address(event);

const reserve = limit(weir, { key: visitor, resource: "reservations" }, () => json(201, { reserved: true }));

// Every try is charged before the password is checked, so that guesses made at once all count.
const user = (event: Event) => credentials(event)?.account;
const logIn = limit(weir, { key: user, resource: "login" }, async (event, _context, lease) => {
  const token = await signIn(event);
  if (token === undefined) return json(401, { detail: "the user or the password is wrong" });
  await lease.release(); // Only failures stay.
  return json(200, { token });
});

function json(statusCode: number, body: object) {
  return { statusCode, headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
}

export async function handler(event: Event, context: unknown) {
  if (event.routeKey === "POST /reservations") return reserve(event, context);
  if (event.routeKey === "POST /login") return logIn(event, context);
  return json(404, { detail: "no such route" });
}
