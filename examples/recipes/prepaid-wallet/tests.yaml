an empty wallet pays for nothing:
  - { acquire: ada, consume: { input_tokens: 1 }, refused: used-up }

a payment that is reported twice counts once:
  - &payment { top_up: ada, limit: wallet, amount: 20, expires: never, key: payment-17 }
  - *payment
  - { balance: ada, remaining: { wallet: 20 } }

tokens are charged in dollars, and the rest keeps:
  - *payment
  - { acquire: ada, consume: { input_tokens: 1000, output_tokens: 4000 }, lease: call }
  - { balance: ada, remaining: { wallet: 19.9575 } }
  - { settle: call, consumed: { output_tokens: 250 } }
  - wait: 366d
  - { balance: ada, remaining: { wallet: 19.995 } }
