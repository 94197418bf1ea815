a:
  - at: 2027-03-10T12:00:00Z
  - { entity: ada, set: { plan: paid, billing: { day: 3 }, counts_toward: [spend] } }
  - &pack { top_up: ada, limit: wallet, amount: 1.5, expires: never, key: k }
  - { acquire: ada, times: 9, every: 1s, lease: l, admitted: 5, refused: 429, by: r, retry_after: 1s, exceeded: { s: 1 } }
  - { settle: l, consumed: { tokens: 2 } }
  - wait: 5min
b:
  - *pack
  - { block: ada, for: 1h }
  - { record: ada, also: [{ resource: chat, consume: { usd: 0.25 } }] }
  - { balance: ada, remaining: { wallet: -1 }, credits: { wallet: 0 } }
