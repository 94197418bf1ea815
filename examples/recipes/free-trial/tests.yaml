a trial ends for good:
  - { acquire: ada, times: 101, admitted: 100, refused: used-up, by: trial }
  - wait: 366d
  - { acquire: ada, refused: used-up }

paying lifts the cap, and leaving starts no second trial:
  - { acquire: ada, times: 100, admitted: 100 }
  - { entity: ada, set: { plan: paid } }
  - { acquire: ada, times: 3, admitted: 3 }
  - { entity: ada, set: { plan: null } }
  - { acquire: ada, refused: used-up }
