decimals: { usd: 6 }
resources:
  plain:
    limits: { rpm: { rate: 2/min }, tokens: { unit: tokens, capacity: 1000, reset: "0 0 1 * *", alert_at: [50%] } }
  stream:
    limits:
      slots: { concurrent: 1, timeout: 30s }
      tokens: { unit: tokens, capacity: 1000, reset: "0 0 1 * *" }
  shop:
    limits: { wallet: { unit: usd, capacity: 0, reset: never } }
plans:
  pro:
    resources:
      plain:
        limits: { rpm: { rate: 100/min } }
