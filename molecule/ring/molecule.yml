---
# The whole of site.yml on a ring of four. It takes long, so only make test-release runs it.
