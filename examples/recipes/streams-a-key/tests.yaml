a settlement frees its slot:
  - { acquire: key-1, lease: stream }
  - { acquire: key-1, times: 5, admitted: 4, by: streams }
  - settle: stream
  - { acquire: key-1, times: 2, admitted: 1 }

a renewed stream keeps its slot, and crashed ones lose theirs:
  - { acquire: key-1, lease: stream }
  - { acquire: key-1, times: 4, lease: crashed }
  - wait: 1min
  - renew: stream
  - { acquire: key-1, by: streams }
  - wait: 1min
  - renew: stream
  - wait: 15s
  - { acquire: key-1, times: 5, admitted: 4 }
  - { renew: crashed, refused: lease-expired }
