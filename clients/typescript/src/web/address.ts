/** A visitor's address, as an entity. */

import { BlockList, isIP } from "node:net";

export interface AddressOptions {
  /** How many bits of an IPv6 address make one visitor, from 32 to 128. By default 64, which one subscriber holds. */
  ipv6Prefix?: number;
  /** The addresses and CIDR ranges whose `X-Forwarded-For` is believed. By default none. */
  trustedProxies?: readonly string[];
}

interface Address {
  family: "ipv4" | "ipv6";
  text: string;
}

/** Gives the entity for a connection's peer and its `X-Forwarded-For`, or nothing if the peer has no address. */
export type AddressKey = (peer: string | undefined, forwardedFor?: string) => string | undefined;

/** Writes ids as Weir's `/me` routes do: `ip:192.0.2.1` and `ip:2001:db8::/64`. */
export function addressKey({ ipv6Prefix = 64, trustedProxies = [] }: AddressOptions = {}): AddressKey {
  if (!Number.isInteger(ipv6Prefix) || ipv6Prefix < 32 || ipv6Prefix > 128) {
    throw new RangeError(`ipv6Prefix must be a whole number from 32 to 128, not ${String(ipv6Prefix)}`);
  }
  const trusted = ranges(trustedProxies);
  return (peer, forwardedFor = "") => {
    let visitor = parseHop(peer ?? "");
    if (visitor === undefined) return undefined;
    // Each proxy appends its own peer, so what stands left of the first stranger is that stranger's to choose.
    for (const hop of forwardedFor.split(",").reverse()) {
      if (!trusted.check(visitor.text, visitor.family)) break;
      const next = parseHop(hop.trim());
      // Skipping an unreadable hop would reach the visitor's own text. The proxy is charged instead.
      if (next === undefined) break;
      visitor = next;
    }
    return visitor.family === "ipv4" ? `ip:${visitor.text}` : `ip:${network(visitor.text, ipv6Prefix)}`;
  };
}

function ranges(proxies: readonly string[]): BlockList {
  const list = new BlockList();
  for (const proxy of proxies) {
    const [, text = "", length] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(proxy) ?? [];
    const version = isIP(text);
    const width = version === 4 ? 32 : 128;
    const prefix = Number(length ?? width);
    if (version === 0 || prefix > width) {
      throw new TypeError(`trustedProxies: ${JSON.stringify(proxy)} is neither an IP address nor a CIDR range`);
    }
    list.addSubnet(text, prefix, version === 4 ? "ipv4" : "ipv6");
  }
  return list;
}

/** Reads an address that may have a port, brackets or a zone. An IPv4-mapped address becomes IPv4. */
function parseHop(hop: string): Address | undefined {
  const host = /^\[(.+)\](?::\d{1,5})?$/.exec(hop)?.[1] ?? /^([\d.]+):\d{1,5}$/.exec(hop)?.[1] ?? hop;
  const version = isIP(host);
  if (version === 0) return undefined;
  if (version === 4) return { family: "ipv4", text: host };
  const text = shortest(host.replace(/%.*/, ""));
  const bits = toBits(text);
  if (bits >> 32n !== 0xffffn) return { family: "ipv6", text };
  return { family: "ipv4", text: [24n, 16n, 8n, 0n].map((shift) => (bits >> shift) & 0xffn).join(".") };
}

function network(address: string, prefix: number): string {
  const hostBits = BigInt(128 - prefix);
  const digits = ((toBits(address) >> hostBits) << hostBits).toString(16).padStart(32, "0");
  return `${shortest(digits.replace(/.{4}(?!$)/g, "$&:"))}/${String(prefix)}`;
}

/** RFC 5952's form, with no dotted part. */
function shortest(address: string): string {
  return new URL(`http://[${address}]`).hostname.slice(1, -1);
}

function toBits(address: string): bigint {
  const [head = "", tail = ""] = address.split("::").map((half) =>
    half
      .split(":")
      .map((group) => group.padStart(4, "0"))
      .join(""),
  );
  return BigInt(`0x${head.padEnd(32 - tail.length, "0")}${tail}`);
}
