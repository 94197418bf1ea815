resources:
  reservations:
    limits:
      burst: { rate: 0.5/s, capacity: 10 } # 10 at once, and then one in 2 s
  login:
    limits:
      # A failure can count for an eighth longer than `rolling`. If it outlasted the lock, the next try would lock again.
      failures: { capacity: 5, rolling: 10min, lockout: 15min }
