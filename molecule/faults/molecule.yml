---
# Real vLLM under load and through faults, with nobody helping. Its tests build on each other.
scenario:
  test_sequence: [verify]
