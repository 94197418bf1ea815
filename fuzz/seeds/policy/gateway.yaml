# Organisations hold projects, which hold API keys. A call is charged to all three.

resources:
  small-model: { counts_toward: [spend] }
  large-model: { counts_toward: [spend] }

plans:
  # For organisations: limits on each model, and one monthly budget over all of them.
  team:
    resources:
      small-model:
        limits: { rpm: { rate: 6000/min }, tpm: { unit: tokens, rate: 2000000/min } }
      large-model:
        limits: { rpm: { rate: 600/min }, tpm: { unit: tokens, rate: 500000/min } }
      spend:
        limits: { budget: { unit: cents, capacity: 50000, reset: billing } }
  trial:
    limits: { rpm: { rate: 20/min } }
    resources:
      spend:
        limits: { rpm: null, budget: { unit: cents, capacity: 50, reset: billing } }

  # For keys, so that one cannot take all that its organisation has.
  key:
    resources:
      small-model:
        limits: { rpm: { rate: 600/min }, tpm: { unit: tokens, rate: 200000/min } }
      large-model:
        limits: { rpm: { rate: 60/min }, tpm: { unit: tokens, rate: 120000/min, capacity: 20000 } }

prefixes:
  "key:": key

entities:
  org:acme: { plan: team }
  project:support: { parent: org:acme }
  key:chatbot: { parent: project:support }
  project:search: { parent: org:acme }
  key:indexer: { parent: project:search }

  org:tiny: { plan: trial }
  project:demo: { parent: org:tiny }
  key:laptop: { parent: project:demo }
