---
argument_specs:
  main:
    short_description: Join the nodes into one Ray cluster
    description:
      - Runs Ray under systemd with token authentication, on each node's address on the QSFP cables, and checks that Ray
        lists every node.
      - Does nothing on a single node or with the native executor.
    options:
      ray_cluster_port:
        type: int
        default: 6379
        description: Port of Ray's head. Every node also uses the next one, and each further deployment two more.
      ray_cluster_object_store_mib:
        type: int
        default: 1024
        description: >-
          Size of Ray's object store on each node. vLLM hardly uses it, and it comes out of the model's memory.
