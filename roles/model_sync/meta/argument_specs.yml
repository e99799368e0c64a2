---
argument_specs:
  main:
    short_description: Put the same verified model files at the same path on every node
    description:
      - Reuses files that the nodes already have, downloads the rest once on the leader, and copies them to the
        followers over the fabric.
      - The model is named by C(spark_model). A running server is not disturbed.
    options:
      model_sync_draft_model:
        type: str
        default: ""
        description: A draft model for speculative decoding, written like C(spark_model). A Hub id may end in
          C(@REVISION).
      model_sync_extra_models:
        type: list
        elements: str
        default: []
        description: More models to put on every node without serving them, each written like C(spark_model).
          A Hub id may end in C(@REVISION).
      model_sync_hf_token:
        type: str
        default: ""
        no_log: true
        description: A Hugging Face token for gated and private models. Keep it in a vault. Without it, C(HF_TOKEN)
          on the controller is used, and then the login user's C(hf auth login) on the leader.
      model_sync_search_dirs:
        type: list
        elements: str
        default: []
        description: More folders to search for files to reuse, besides C(~/models) and the Hugging Face cache.
      model_sync_update:
        type: bool
        default: false
        description: >-
          Ask the Hub again which commit a branch or tag is at, and fetch a recipe from its address again. Otherwise
          every run keeps the commit and the recipe that were found first.
      model_sync_verify:
        type: bool
        default: false
        description: Hash every model file on every node, and replace those that are damaged.
      model_sync_prune:
        type: raw
        default: false
        description: V(true) removes the stored models that are neither requested nor needed for a rollback. A Hub id,
          or a list of them, removes only those, and each may end in C(@REVISION). Your own folders are never touched.
      model_sync_harmony_url:
        type: str
        default: https://openaipublic.blob.core.windows.net/encodings
        description: The address under which C(o200k_base.tiktoken), the vocabulary of gpt-oss, is found.
