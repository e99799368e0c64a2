---
# The fields of public models' config.json that decide their size, and the gigabytes of their weight files.
qwen3.5-122b:
  id: Qwen/Qwen3.5-122B-A10B-FP8
  gigabytes: 127.2
  # As _models/contents.py finds them among its tensors.
  mtp:
    plain: [mtp.fc]
    block_fp8:
      - mtp.layers.0.mlp.experts.0.down_proj
      - mtp.layers.0.mlp.experts.0.gate_proj
      - mtp.layers.0.mlp.experts.0.up_proj
      - mtp.layers.0.mlp.shared_expert.down_proj
      - mtp.layers.0.mlp.shared_expert.gate_proj
      - mtp.layers.0.mlp.shared_expert.up_proj
      - mtp.layers.0.self_attn.k_proj
      - mtp.layers.0.self_attn.o_proj
      - mtp.layers.0.self_attn.q_proj
      - mtp.layers.0.self_attn.v_proj
  config:
    architectures: [Qwen3_5MoeForConditionalGeneration]
    model_type: qwen3_5_moe
    quantization_config:
      quant_method: fp8
      weight_block_size: [128, 128]
      # Of a long list, those of the MTP layer.
      modules_to_not_convert: [mtp.fc, mtp.layers.0.mlp.gate, mtp.layers.0.mlp.shared_expert_gate]
    vision_config: {depth: 27, hidden_size: 1152}
    text_config:
      <<: &qwen35
        model_type: qwen3_5_moe_text
        dtype: bfloat16
        mamba_ssm_dtype: float32
        max_position_embeddings: 262144
        vocab_size: 248320
        full_attention_interval: 4
        mtp_num_hidden_layers: 1
        num_key_value_heads: 2
        head_dim: 256
        linear_conv_kernel_dim: 4
        linear_key_head_dim: 128
        linear_value_head_dim: 128
        linear_num_key_heads: 16
        num_experts: 256
        num_experts_per_tok: 8
      num_hidden_layers: 48
      hidden_size: 3072
      num_attention_heads: 32
      linear_num_value_heads: 64
      moe_intermediate_size: 1024
      shared_expert_intermediate_size: 1024
qwen3.5-35b:
  id: Qwen/Qwen3.5-35B-A3B
  gigabytes: 71.9
  config:
    architectures: [Qwen3_5MoeForConditionalGeneration]
    vision_config: {depth: 27, hidden_size: 1152}
    text_config:
      <<: *qwen35
      num_hidden_layers: 40
      hidden_size: 2048
      num_attention_heads: 16
      linear_num_value_heads: 32
      moe_intermediate_size: 512
      shared_expert_intermediate_size: 512
qwen3-vl-32b:
  id: Qwen/Qwen3-VL-32B-Thinking
  gigabytes: 66.7
  config:
    architectures: [Qwen3VLForConditionalGeneration]
    vision_config: {depth: 27, hidden_size: 1152}
    text_config: {dtype: bfloat16, num_hidden_layers: 64, hidden_size: 5120, num_attention_heads: 64, head_dim: 128,
                  num_key_value_heads: 8, intermediate_size: 25600, max_position_embeddings: 262144, vocab_size: 151936}
qwen2.5-7b:
  id: Qwen/Qwen2.5-7B-Instruct
  gigabytes: 15.2
  config: {architectures: [Qwen2ForCausalLM], torch_dtype: bfloat16, num_hidden_layers: 28, hidden_size: 3584,
           num_attention_heads: 28, num_key_value_heads: 4, intermediate_size: 18944, max_position_embeddings: 32768,
           sliding_window: 131072, use_sliding_window: false, max_window_layers: 28, vocab_size: 152064}
kimi-dev:
  id: moonshotai/Kimi-Dev-72B
  gigabytes: 145.4
  config: {architectures: [Qwen2ForCausalLM], torch_dtype: bfloat16, num_hidden_layers: 80, hidden_size: 8192,
           num_attention_heads: 64, num_key_value_heads: 8, intermediate_size: 29568, max_position_embeddings: 131072,
           vocab_size: 152064}
gpt-oss-120b:
  id: openai/gpt-oss-120b
  gigabytes: 65.3
  config: {architectures: [GptOssForCausalLM], num_hidden_layers: 36, hidden_size: 2880, num_attention_heads: 64,
           num_key_value_heads: 8, head_dim: 64, sliding_window: 128, sliding_window_pattern: 2, vocab_size: 201088,
           intermediate_size: 2880, num_local_experts: 128, num_experts_per_tok: 4, max_position_embeddings: 131072,
           quantization_config: {quant_method: mxfp4},
           rope_scaling: {rope_type: yarn, factor: 32.0, original_max_position_embeddings: 4096}}
gemma-4:
  id: google/gemma-4-31B-it
  gigabytes: 62.5
  config:
    architectures: [Gemma4ForConditionalGeneration]
    model_type: gemma4
    vision_config: &gemma_vision {num_hidden_layers: 27, hidden_size: 1152, default_output_length: 280}
    text_config: {dtype: bfloat16, num_hidden_layers: 60, hidden_size: 5376, num_attention_heads: 32, head_dim: 256,
                  num_key_value_heads: 16, global_head_dim: 512, num_global_key_value_heads: 4, attention_k_eq_v: true,
                  sliding_window: 1024, sliding_window_pattern: 6, intermediate_size: 21504, vocab_size: 262144,
                  max_position_embeddings: 262144, tie_word_embeddings: true, use_bidirectional_attention: vision}
gemma-4-26b:
  id: example/tuned-26b
  gigabytes: 51.6
  config:
    architectures: [Gemma4ForConditionalGeneration]
    model_type: gemma4
    vision_config: *gemma_vision
    text_config: {dtype: bfloat16, num_hidden_layers: 30, hidden_size: 2816, num_attention_heads: 16, head_dim: 256,
                  num_key_value_heads: 8, global_head_dim: 512, num_global_key_value_heads: 2, attention_k_eq_v: true,
                  sliding_window: 1024, sliding_window_pattern: 6, intermediate_size: 2112, vocab_size: 262144,
                  num_experts: 128, top_k_experts: 8, moe_intermediate_size: 704, max_position_embeddings: 262144,
                  tie_word_embeddings: true, use_bidirectional_attention: vision}
qwen3.8-27b:
  id: Qwen/Qwen3.8-27B
  gigabytes: 55.6
  config:
    architectures: [Qwen3_5ForConditionalGeneration]
    vision_config: {depth: 27, hidden_size: 1152}
    text_config: {<<: *qwen35, model_type: qwen3_5_text, num_experts: null, num_hidden_layers: 64, hidden_size: 5120,
                  num_attention_heads: 24, num_key_value_heads: 4, linear_num_value_heads: 48, intermediate_size: 17408}
devstral:
  id: mistralai/Devstral-Small-2-24B-Instruct-2512
  gigabytes: 25.8
  config:
    architectures: [Mistral3ForConditionalGeneration]
    quantization_config: {quant_method: fp8}
    vision_config: {num_hidden_layers: 24, hidden_size: 1024}
    text_config: {num_hidden_layers: 40, hidden_size: 5120, num_attention_heads: 32, num_key_value_heads: 8,
                  head_dim: 128, intermediate_size: 32768, vocab_size: 131072, max_position_embeddings: 393216}
deepseek-v4:
  id: deepseek-ai/DeepSeek-V4-Flash
  gigabytes: 159.6
  config: {architectures: [DeepseekV4ForCausalLM], model_type: deepseek_v4, num_hidden_layers: 43, hidden_size: 4096,
           num_attention_heads: 64, num_key_value_heads: 1, head_dim: 512, qk_rope_head_dim: 64, o_groups: 8,
           sliding_window: 128, index_head_dim: 128, index_topk: 512, hc_mult: 4, num_nextn_predict_layers: 1,
           n_routed_experts: 256, n_shared_experts: 1, num_experts_per_tok: 6, moe_intermediate_size: 2048,
           vocab_size: 129280, max_position_embeddings: 1048576, expert_dtype: fp4,
           quantization_config: {quant_method: fp8, weight_block_size: [128, 128]},
           compress_ratios: [0, 0, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128,
                             4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 0]}
nemotron-3-nano:
  id: nvidia/NVIDIA-Nemotron-3-Nano-30B-A3B-BF16
  gigabytes: 63.2
  config: {architectures: [NemotronHForCausalLM], model_type: nemotron_h, num_hidden_layers: 52, hidden_size: 2688,
           hybrid_override_pattern: "MEMEM*EMEMEM*EMEMEM*EMEMEM*EMEMEM*EMEMEMEM*EMEMEMEME", num_attention_heads: 32,
           num_key_value_heads: 2, head_dim: 128, mamba_num_heads: 64, mamba_head_dim: 64, n_groups: 8, expand: 2,
           ssm_state_size: 128, conv_kernel: 4, n_routed_experts: 128, num_experts_per_tok: 6, vocab_size: 131072,
           moe_intermediate_size: 1856, moe_shared_expert_intermediate_size: 3712, max_position_embeddings: 262144}
glm-5:
  id: zai-org/GLM-5.1-FP8
  gigabytes: 756
  config: {architectures: [GlmMoeDsaForCausalLM], num_hidden_layers: 78, hidden_size: 6144, num_attention_heads: 64,
           num_key_value_heads: 64, kv_lora_rank: 512, qk_rope_head_dim: 64, index_head_dim: 128, index_topk: 2048,
           max_position_embeddings: 202752}
deepseek-v2-lite:
  id: deepseek-ai/DeepSeek-V2-Lite
  gigabytes: 31.4
  config: {architectures: [DeepseekV2ForCausalLM], num_hidden_layers: 27, hidden_size: 2048, num_attention_heads: 16,
           num_key_value_heads: 16, kv_lora_rank: 512, qk_rope_head_dim: 64, v_head_dim: 128, vocab_size: 102400,
           n_routed_experts: 64, n_shared_experts: 2, num_experts_per_tok: 6, moe_intermediate_size: 1408,
           first_k_dense_replace: 1, intermediate_size: 10944, max_position_embeddings: 163840}
gpt2:
  id: openai-community/gpt2
  gigabytes: 0.548
  config: {architectures: [GPT2LMHeadModel], model_type: gpt2, n_layer: 12, n_head: 12, n_embd: 768, n_positions: 1024,
           vocab_size: 50257}
smollm2:
  id: HuggingFaceTB/SmolLM2-135M-Instruct
  gigabytes: 0.269
  config: {architectures: [LlamaForCausalLM], torch_dtype: bfloat16, num_hidden_layers: 30, hidden_size: 576,
           num_attention_heads: 9, num_key_value_heads: 3, intermediate_size: 1536, max_position_embeddings: 8192,
           vocab_size: 49152, tie_word_embeddings: true}
qwen3-awq:
  id: example/Qwen3-30B-A3B-AWQ
  gigabytes: 16.8
  config: {architectures: [Qwen3MoeForCausalLM], torch_dtype: float16, num_hidden_layers: 48, hidden_size: 2048,
           num_attention_heads: 32, num_key_value_heads: 4, head_dim: 128, num_experts: 128, num_experts_per_tok: 8,
           moe_intermediate_size: 768, max_position_embeddings: 40960, vocab_size: 151936,
           quantization_config: {quant_method: awq, bits: 4, group_size: 128}}
minilm:
  id: sentence-transformers/all-MiniLM-L6-v2
  gigabytes: 0.091
  pooling: true
  limits: {sentence: 256, tokenizer: 512}
  config: &bert {architectures: [BertModel], model_type: bert, num_hidden_layers: 6, hidden_size: 384,
                 num_attention_heads: 12, intermediate_size: 1536, max_position_embeddings: 512, vocab_size: 30522}
reranker:
  id: cross-encoder/ms-marco-MiniLM-L6-v2
  gigabytes: 0.091
  limits: {tokenizer: 512}
  config: {<<: *bert, architectures: [BertForSequenceClassification], id2label: {"0": LABEL_0}}
xlm-reranker:
  id: example/xlm-reranker
  gigabytes: 1.1
  config: {architectures: [XLMRobertaForSequenceClassification], model_type: xlm-roberta, num_labels: 1,
           num_hidden_layers: 12, hidden_size: 768, num_attention_heads: 12, max_position_embeddings: 514,
           pad_token_id: 1, torch_dtype: float32}
qwen3-embedding:
  id: Qwen/Qwen3-Embedding-0.6B
  gigabytes: 1.19
  pooling: true
  limits: {tokenizer: 131072}
  config: {architectures: [Qwen3ForCausalLM], torch_dtype: bfloat16, num_hidden_layers: 28, hidden_size: 1024,
           num_attention_heads: 16, num_key_value_heads: 8, head_dim: 128, max_position_embeddings: 32768}
whisper:
  id: openai/whisper-tiny
  gigabytes: 0.151
  limits: {tokenizer: 1024}
  config: {architectures: [WhisperForConditionalGeneration], model_type: whisper, is_encoder_decoder: true,
           torch_dtype: float32, d_model: 384, decoder_layers: 4, decoder_attention_heads: 6, num_hidden_layers: 4,
           max_source_positions: 1500, max_target_positions: 448, vocab_size: 51865}
