only failures count:
  - { acquire: user:ada, resource: login, times: 5, lease: right }
  - release: right
  - { acquire: user:ada, resource: login, times: 6, admitted: 5 }

tries during the lock do not lengthen it:
  - { acquire: user:ada, resource: login, times: 5 }
  - wait: 10min
  - { acquire: user:ada, resource: login, by: failures, retry_after: 20min }
  - { acquire: user:ada, resource: login, times: 20, every: 1min, admitted: 0 }
  - { acquire: user:ada, resource: login, retry_after: 1min }
  - wait: 1min
  - { acquire: user:ada, resource: login, times: 5, admitted: 5 }

the first try after the lock is admitted:
  - wait: 1s
  - { acquire: user:ada, resource: login, times: 6, admitted: 5 }
  - wait: 20min
  - { acquire: user:ada, resource: login, admitted: 1 }

a reset lifts the lock:
  - { acquire: user:ada, resource: login, times: 6, admitted: 5 }
  - { reset: user:ada, resource: login }
  - { acquire: user:ada, resource: login, times: 6, admitted: 5 }
