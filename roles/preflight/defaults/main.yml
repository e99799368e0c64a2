---
# Described in meta/argument_specs.yml. All roles share these, so they do not carry this role's name.
spark_model: ""
spark_recipe: ""
spark_models: {}
spark_hosts: []
spark_only: ""
spark_model_revision: auto
spark_max_model_len: auto
spark_gpu_memory_utilization: auto
spark_tensor_parallel_size: auto
spark_pipeline_parallel_size: auto
spark_kv_cache_dtype: auto
spark_speculation: auto
spark_executor: auto
spark_trust_remote_code: auto
spark_ignore_fit: false
spark_transport: roce
spark_fabric_proof: auto
spark_accelerator: cuda
spark_cuda_home: /usr/local/cuda-13.0
spark_cuda_compat: false
spark_gpu_clock_mhz: auto
spark_download_env: {}
spark_user: spark-vllm
spark_install_dir: /opt/spark-vllm
spark_data_dir: /var/lib/spark-vllm
spark_config_dir: /etc/spark-vllm
spark_report_format: text
spark_report_dir: ""
spark_logs_since: 24h
spark_logs_lines: 200
spark_logs_all: false
spark_purge_models: false
spark_bench_prompts: [prose, code, edits]
spark_bench_concurrency: [1, 4, 16]
spark_bench_input_tokens: 512
spark_bench_output_tokens: 128
spark_tune_minutes: 90
spark_tune_for: stream
spark_tune_lossy: false
spark_use_tuned: true
spark_monitoring: false
spark_monitoring_allow: []
spark_monitoring_alertmanagers: []
spark_monitoring_port: 9190
spark_monitoring_exporter_port: 9191
spark_monitoring_memory_mib: 512
spark_monitoring_disk_mib: 2048
spark_monitoring_days: 30
spark_fit_nodes: [1, 2, 3, 4]
spark_fit_memory_gib: 121.7
