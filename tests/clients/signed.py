"""The deploy check runs this with the installed package. It leases, is refused, and waits for another lease."""

from weir import Refused, Weir

weir = Weir(sign=True)
with weir.lease("python", "chat", tokens=200) as lease:
    lease.consumed(tokens=300)
try:
    weir.acquire("python", "chat")
except Refused as refusal:
    print(refusal.status)
with weir.lease("python", "chat", tokens=200, max_wait=6) as lease:
    lease.consumed(tokens=430)
# A query is signed too, and this id needs escaping.
weir.put_entity("py thon/+é%", name="Signed")
print(weir.get_entity("py thon/+é%")["name"])
