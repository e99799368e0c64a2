---
name: vllm
wiring: cross
vllm: true
reuse: true
keep: true
outsider: true
