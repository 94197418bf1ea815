decimals: { usd: 6 }
prices:
  usd: { input_tokens: 2.50/1M, output_tokens: 10/1M }
limits:
  wallet: { unit: usd, capacity: 0, reset: never }
