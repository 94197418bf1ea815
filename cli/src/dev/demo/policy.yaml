# An LLM gateway. Organisations hold API keys, and a call is charged to both.

decimals: { usd: 6 }

resources:
  chat:
    prices: { usd: { input_tokens: 2.50/1M, output_tokens: 10/1M } }
  images:
    prices: { usd: { requests: 0.04 } }

plans:
  team:
    child_plan: team-key
    resources:
      chat:
        limits:
          budget: { unit: usd, capacity: 300, reset: billing, alert_at: [50%, 80%, 100%] }
      images:
        limits:
          daily: { capacity: 200, reset: "@daily" }
      realtime:
        limits:
          sessions: { concurrent: 3, timeout: 10min }
  prepaid:
    child_plan: team-key
    resources:
      chat:
        limits:
          wallet: { unit: usd, capacity: 0, reset: never, alert_below: [10] }
  free:
    child_plan: free-key
    resources:
      chat:
        limits:
          budget: { unit: usd, capacity: 10, reset: billing, alert_at: [80%] }

  team-key:
    resources:
      chat:
        limits:
          rpm: { rate: 600/min }
          tpm: { unit: output_tokens, rate: 500000/min }
          stricter-rpm: { rate: 300/min, shadow: true }
  free-key:
    resources:
      chat:
        limits:
          rpm: { rate: 20/min }
  trial:
    resources:
      chat:
        limits:
          rpm: { rate: 10/min }
          allowance: { capacity: 200, reset: never }
  unknown-key: { mode: disabled }

prefixes:
  "key:": unknown-key
  "trial:": trial
