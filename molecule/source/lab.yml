---
nodes: 1
