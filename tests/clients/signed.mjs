// The deploy check runs this with the installed package. It leases, is refused, and waits for another lease.
import { Weir } from "weir-client";

const weir = new Weir({ sign: true });
await weir.lease("node", "chat", { tokens: 200 }, (lease) => lease.consumed({ tokens: 300 }));
await weir.acquire("node", "chat").catch((refusal) => console.log(refusal.status));
await weir.lease("node", "chat", { tokens: 200 }, { maxWaitMs: 6000 }, (lease) => lease.consumed({ tokens: 430 }));
// A query is signed too, and this id needs escaping.
await weir.putEntity("no de/+é%", { name: "Signed" });
console.log((await weir.getEntity("no de/+é%")).name);
