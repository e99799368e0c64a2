---
name: Brief answers
model: Qwen/Qwen2.5-7B-Instruct
container: vllm-node
solo_only: true
defaults:
  port: 8888
  context: 32768
  sequences: 8
command: >-
  vllm serve {model} --host 0.0.0.0 --port {port}
  --max-model-len {context} --max-num-seqs {sequences}
  --chat-template brief.jinja
