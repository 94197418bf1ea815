# The default hook runs `ruff --fix`, which changes an annotation in the generator's own client.py to one that mypy refuses.
post_hooks: []
