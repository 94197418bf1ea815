the shadow limit refuses nobody:
  - { acquire: ada, times: 20, exceeded: { tighter: 0 } }
  - { acquire: ada, times: 80, admitted: 80, exceeded: { tighter: 80 } }

it is enforced without debt:
  - { acquire: ada, times: 100 }
  - { entity: ada, set: { limits: { tighter: { rate: 20/min } } } }
  - wait: 9s
  - { acquire: ada, times: 4, admitted: 3, by: tighter }
