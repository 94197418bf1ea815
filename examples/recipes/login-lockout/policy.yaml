resources:
  login:
    limits:
      failures: { capacity: 5, rolling: 15min, lockout: 20min }
