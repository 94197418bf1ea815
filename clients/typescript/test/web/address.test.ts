import { expect, test } from "vitest";
import { addressKey } from "../../src/web/address.js";

test.each([
  ["192.0.2.1", 64, "ip:192.0.2.1"],
  ["::ffff:192.0.2.1", 64, "ip:192.0.2.1"],
  ["0:0:0:0:0:FFFF:c000:201", 32, "ip:192.0.2.1"],
  ["2001:DB8:0:0:1:2:3:4", 64, "ip:2001:db8::/64"],
  ["2001:db8:a:b:1:2:3:4", 64, "ip:2001:db8:a:b::/64"],
  ["2001:0:0:b::1", 64, "ip:2001:0:0:b::/64"],
  ["2001:db8:a:1ff::1", 56, "ip:2001:db8:a:100::/56"],
  ["2001:db8:a:1ff::1", 57, "ip:2001:db8:a:180::/57"],
  ["2001:db8:0:0:1:0:0:1", 128, "ip:2001:db8::1:0:0:1/128"],
  ["2001:db8:0:1:1:1:1:1", 128, "ip:2001:db8:0:1:1:1:1:1/128"],
  ["64:ff9b::192.0.2.1", 128, "ip:64:ff9b::c000:201/128"],
  ["fe80::1%eth0", 64, "ip:fe80::/64"],
  ["::1", 64, "ip:::/64"],
])("%s with a prefix of %i is %s", (peer, ipv6Prefix, id) => {
  expect(addressKey({ ipv6Prefix })(peer)).toBe(id);
});

test("by default no header is believed, and a peer without an address has no key", () => {
  expect(addressKey()("2001:db8::1", "192.0.2.1")).toBe("ip:2001:db8::/64");
  expect(addressKey()(undefined, "192.0.2.1")).toBeUndefined();
});

test.each([
  ["a stranger's header is ignored", "198.51.100.9", "192.0.2.1", "ip:198.51.100.9"],
  ["a proxy's is believed", "10.0.0.1", "192.0.2.1", "ip:192.0.2.1"],
  ["what the visitor wrote is not", "10.0.0.1", "203.0.113.7, 10.0.0.9, 192.0.2.1", "ip:192.0.2.1"],
  ["proxies can be chained", "10.0.0.1", "192.0.2.1, 2001:db8:f::2,10.9.9.9", "ip:192.0.2.1"],
  ["a proxy can be mapped", "::ffff:10.0.0.1", "::ffff:192.0.2.1", "ip:192.0.2.1"],
  ["ports are dropped", "10.0.0.1", "192.0.2.1:4711, 10.0.0.2:80", "ip:192.0.2.1"],
  ["and so are brackets", "10.0.0.1", "[2001:db8::7]:4711, [2001:db8:f::2]", "ip:2001:db8::/64"],
  ["a proxy's neighbour is a stranger", "2001:db8:f::3", "192.0.2.1", "ip:2001:db8:f::/64"],
  ["an unreadable hop is not skipped", "10.0.0.1", "192.0.2.1, unknown, 10.0.0.2", "ip:10.0.0.2"],
  ["nor is an empty one", "10.0.0.1", "192.0.2.1,", "ip:10.0.0.1"],
  ["a proxy can be the visitor", "10.0.0.1", undefined, "ip:10.0.0.1"],
])("%s", (_, peer, forwardedFor, id) => {
  expect(addressKey({ trustedProxies: ["10.0.0.0/8", "2001:db8:f::2"] })(peer, forwardedFor)).toBe(id);
});

test("bad options are refused at once", () => {
  for (const ipv6Prefix of [31, 129, 64.5]) expect(() => addressKey({ ipv6Prefix })).toThrow("ipv6Prefix");
  for (const proxy of ["cdn.example", "10.0.0.0/33", "10.0.0.0/", "::/129", ""]) {
    expect(() => addressKey({ trustedProxies: [proxy] })).toThrow(`"${proxy}" is neither`);
  }
});
