---
leader:
  hosts:
    spark-01:
followers:
  hosts:
    spark-02:
all:
  vars:
    spark_models:
      chat:
        model: Qwen/Qwen3.5-122B-A10B-FP8
      embed:
        model: Qwen/Qwen3-Embedding-0.6B
        max_model_len: 8K
