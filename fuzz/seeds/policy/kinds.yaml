decimals: { gb: 3 }
limits:
  failures: { capacity: 5, rolling: 15min, lockout: 15min }
  trial: { rate: 0.5/min, unit: gb, shadow: true }
  wallet: { unit: gb, capacity: 0, reset: never }
prices: { gb: { requests: 0.001 } }
plans: { free: { prices: { gb: null } } }
