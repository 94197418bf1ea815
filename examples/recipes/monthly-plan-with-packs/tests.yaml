a pack is spent after the allowance, and carries over:
  - at: 2027-03-10T12:00:00Z
  - { top_up: ada, limit: monthly, amount: 500, expires: never }
  - { acquire: ada, consume: { images: 1200 } }
  - { balance: ada, remaining: { monthly: 300 }, credits: { monthly: 300 } }
  - at: 2027-04-01T00:00:00Z
  - { balance: ada, remaining: { monthly: 1300 }, credits: { monthly: 300 } }
  - at: 2027-05-01T00:00:00Z
  - { balance: ada, remaining: { monthly: 1300 }, credits: { monthly: 300 } }
