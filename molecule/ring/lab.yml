---
nodes: 4
# spark-02 is opposite the leader.
wiring:
  - ["spark-01:0", "spark-03:0"]
  - ["spark-03:1", "spark-02:0"]
  - ["spark-02:1", "spark-04:1"]
  - ["spark-04:0", "spark-01:1"]
vllm: true
