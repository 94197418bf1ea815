resources:
  reservations:
    limits:
      burst: { rate: 0.5/s, capacity: 10 } # 10 at once, and then one in 2 s
  login:
    limits:
      failures: { capacity: 5, rolling: 15min, lockout: 15min }
