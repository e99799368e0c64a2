---
# All that is known of a model family is one entry under `families`. Every field but `name` may be left out.
#
# Parsers. A model gets those of the first entry that has any and that suits it.
#   architectures    any, if there is none
#   marks            all must be in the model's chat template
#   patterns         defines marks, for any entry: by name, a regular expression in which `.` matches line ends too, or
#     pattern              that expression, with one of these:
#     in_prompt            it counts only in the part that opens the model's turn
#     token                the tokenizer must have this, if it lists its tokens. A fine-tune may have borrowed the
#                          template, and the parser would fail the start. Numbered tokens, like <unused7>, are not seen
#   usual            the architectures or model types that get this entry when no template tells; `true` for all
#   tools, reasoning the parser. Of a list, the first that the release has. Most reasoning parsers take all for thought
#                    until they see its end, so a model that may answer at once gets none
#   tools_if, reasoning_if   marks that this parser alone needs
#   reasoning_since  the first release whose parser suits this family
#   own_template     vLLM writes the prompt itself, so a model with no template is no base model
#   package          what the parsers import and no lock has. They are then left to the owner
#   flags            what else the family needs
#
# The other fields each name their models, and hold whichever parsers those get. A model's name is a pattern for the
# last segment of its Hub id, or for its folder's name, in any case.
#   model_types      by model_type, what config.json leaves unsaid
#     defaults             values that transformers or vLLM supply where the file has none
#     cache                `state` if every layer is recurrent, `both` if each has attention too, `compressed` as in
#                          DeepSeek-V4, and `unknown` if vLLM gives it another cache than its fields suggest
#     draft_shares_cache   as a draft it reads its model's cache, or its own MTP draft does
#     unchunked_media      an image must fit in one batch. Gemma 4's config says so itself
#     video_frames, frame_tokens   the longest video that vLLM's processor makes
#   attention_sinks        the architectures that have them
#   calls_flash_attention  the architectures whose encoders do, whatever the back end
#   presets          `flags` for the names in `models`. The first match counts
#     pins_family          they get this entry's parsers, whatever their files say
#   speeds           by name and node count, the tokens a second for one stream that owners of Sparks have reported,
#                    without speculation: with CUDA `graphs`, or `eager` with --enforce-eager. `note` is about `graphs`
#   speedups         `flags` that make it faster on a Spark and cost no accuracy. They are tried in order, and each is
#                    taken only if the whole context still fits. The owner's, a recipe's or a preset's flag goes first
#     name                 for the plan, and for safer.yml
#     architectures, models   whom it is for
#     since                the first release that it is taken for
#     shown_right          in place of that, the only releases: those that have passed tests/gpu/test_turns.py
#     mtp_prefix           the checkpoint must hold MTP weights under this name, plain or in block FP8
#     unless               flags that it does not go with
#     sources              who measured it, or recommends it

families:
  # DeepSeek-R1's distills come first, since they share the architectures of Qwen and Llama.
  - name: DeepSeek-R1 distill
    architectures: [LlamaForCausalLM, Qwen2ForCausalLM, Qwen3ForCausalLM]
    marks: [deepseek-calls, think-end]
    reasoning: deepseek_r1
  # The templates of R1, V3 and V3.1 do not show the model its tools. Those in vLLM's examples do.
  - name: DeepSeek-R1
    architectures: [DeepseekV3ForCausalLM]
    marks: [deepseek-calls, fenced-calls, think-end]
    patterns:
      deepseek-calls: '<\Wtool\Wcalls\Wbegin\W>'
      fenced-calls: '```json'
    tools: deepseek_v3
    tools_if: [lists-tools]
    reasoning: deepseek_r1
  - name: DeepSeek-V3
    architectures: [DeepseekV3ForCausalLM]
    marks: [deepseek-calls, fenced-calls]
    tools: deepseek_v3
    tools_if: [lists-tools]
  - name: DeepSeek-V3.1
    architectures: [DeepseekV3ForCausalLM]
    marks: [deepseek-calls]
    tools: deepseek_v31
    tools_if: [lists-tools]
    reasoning: deepseek_v3
  - name: DeepSeek-V3.2
    architectures: [DeepseekV32ForCausalLM]
    own_template: true
    tools: deepseek_v32
    reasoning: deepseek_v3
    flags: {tokenizer-mode: deepseek_v32}  # 0.16 does not choose it by itself
  - name: DeepSeek-V4
    architectures: [DeepseekV4ForCausalLM, DeepseekV4ForConditionalGeneration]
    own_template: true
    tools: deepseek_v4
    reasoning: deepseek_v4
    model_types:
      deepseek_v4: {cache: compressed}
  - name: DeepSeek-V4.1
    architectures: [DeepseekV41ForCausalLM]
    own_template: true
    tools: deepseek_v41
    reasoning: deepseek_v41

  - name: Kimi K2
    architectures: [DeepseekV3ForCausalLM, KimiLinearForCausalLM]
    marks: [kimi-calls]
    patterns: {kimi-calls: '<\|tool_calls_section_begin\|>'}
    usual: [kimi_k2, KimiLinearForCausalLM]
    tools: kimi_k2
    reasoning: kimi_k2
    reasoning_if: [think]
  - name: Kimi K2.5
    architectures: [KimiK25ForConditionalGeneration]
    tools: kimi_k2
    reasoning: kimi_k2
  - name: Kimi K3
    architectures: [KimiK3ForConditionalGeneration, KimiK31ForConditionalGeneration]
    own_template: true
    tools: kimi_k3
    reasoning: kimi_k3

  - name: Qwen4
    architectures: [Qwen4MoeForConditionalGeneration]
    own_template: true
    tools: qwen4
    reasoning: qwen4
  # Their templates close the thought unless asked to think. Only since 0.33 does the parser see that in the prompt.
  - name: Qwen3.5 (thinks on request)
    architectures: &qwen3-5
      - Qwen3_5ForCausalLM
      - Qwen3_5ForConditionalGeneration
      - Qwen3_5MoeForCausalLM
      - Qwen3_5MoeForConditionalGeneration
      - Qwen4ExpForCausalLM
      - Qwen4ExpForConditionalGeneration
    marks: [xml-calls, thinks, thinks-on-request]
    patterns:
      thinks-on-request: {pattern: 'enable_thinking is true', in_prompt: true}
    tools: qwen3_coder
    reasoning: qwen3
    reasoning_since: 0.33.0
  - name: Qwen3.5
    architectures: *qwen3-5
    marks: [xml-calls, think]
    usual: true
    tools: qwen3_coder
    reasoning: qwen3
    model_types:
      qwen3_5_moe_text: {defaults: {full_attention_interval: 4}}
      qwen3_5_text: {defaults: {full_attention_interval: 4}}
    presets:
      - {models: [Qwen3.5-122B-A10B*, Qwen3.5-35B-A3B*], pins_family: true, flags: {max-model-len: 262144}}
    speeds:
      Qwen3.5-122B-A10B-FP8: {graphs: {2: 31.5}, eager: {2: 21.5}, note: the figure with CUDA graphs is from a variant}
      Qwen3.5-35B-A3B: {eager: {2: 31}}
    speedups:
      # The dense models of this family are left to the tuner: one owner's Qwen3.8-27B lost 20%
      # (vllm-project/vllm#35387), and another's reset its Spark (kubesimplify/website#262). Qwen3-Next lost too, in
      # the former report.
      - name: mtp
        architectures: [Qwen3_5MoeForCausalLM, Qwen3_5MoeForConditionalGeneration]
        # Owners of releases up to 0.28 report wrong answers from drafts beside the prefix cache
        # (vllm#53912, #47194, #43559).
        shown_right: [0.36.0, 0.33.0]
        mtp_prefix: mtp.
        flags:
          # For a layer in BF16, vLLM would otherwise compile FlashInfer's kernels for experts.
          speculative-config: {method: mtp, num_speculative_tokens: 2, moe_backend: triton}
        unless:
          - hf-overrides  # the draft does not get them, and vLLM may cut the context to the draft's
          - kv-transfer-config  # turns those hashes off
          - kv-offloading-size
          - logits-processors
          - enable-lora
          - enable-dbo
          - model-impl
          - quantization
          - decode-context-parallel-size
          - prefill-context-parallel-size
        sources:
          - >-
            https://github.com/Entrpi/qwen3.5-122B-A10B-on-spark at 1d0f2e1: Qwen3.5-122B-A10B in INT4 on one Spark,
            vLLM 0.23, two drafted tokens. From 28.2 tokens/s to 33.7 on prose and 40.5 on code.
          - >-
            https://forums.developer.nvidia.com/t/365639 by albond: the same model in INT4 and FP8 on one Spark,
            a patched vLLM 0.19, one drafted token. From 30.8 tokens/s to 38.4.
          - &qwen-moe >-
            https://github.com/vllm-project/recipes at 8959cf6, models/Qwen/Qwen3.6-35B-A3B.yaml, for DGX Spark
      # vLLM takes 2048 on a GB10. A prompt then reads the weights four times as often.
      - name: batch
        architectures:
          - Qwen3_5ForCausalLM
          - Qwen3_5ForConditionalGeneration
          - Qwen3_5MoeForCausalLM
          - Qwen3_5MoeForConditionalGeneration
        since: 0.33.0
        flags: {max-num-batched-tokens: 8192}
        sources:
          - *qwen-moe
          - https://github.com/vllm-project/recipes at 8959cf6, models/Qwen/Qwen3.6-27B.yaml, for DGX Spark
  - name: Qwen3-Coder
    architectures: [Qwen3ForCausalLM, Qwen3MoeForCausalLM, Qwen3NextForCausalLM]
    marks: [xml-calls]
    tools: qwen3_coder
    reasoning: qwen3
    reasoning_if: [thinks]
  - name: Qwen3
    architectures: &qwen3
      - Qwen3ForCausalLM
      - Qwen3MoeForCausalLM
      - Qwen3NextForCausalLM
      - Qwen3OmniMoeForConditionalGeneration
      - Qwen3OmniMoeThinkerForConditionalGeneration
      - Qwen3VLForConditionalGeneration
      - Qwen3VLMoeForConditionalGeneration
    marks: [chatml, thinks]
    tools: hermes
    tools_if: [hermes-calls]
    reasoning: qwen3
    model_types:
      qwen3_next: {defaults: {full_attention_interval: 4}}
    presets:
      - {models: [Qwen3-VL-32B-Thinking*], pins_family: true, flags: {max-model-len: 262144}}
      - {models: [Qwen3-VL-4B-Instruct*, Qwen3-4B-Instruct-2507*], flags: {max-model-len: 262144}}
    speeds:
      Qwen3-VL-32B-*-FP8: {graphs: {1: 7, 2: 12}}
      Qwen3-VL-32B-*-AWQ*: {graphs: {1: 12, 2: 21}}
      Qwen3-VL-30B-A3B-*-FP8: {graphs: {1: 52, 2: 65}}
      Qwen3-VL-30B-A3B-*-AWQ*: {graphs: {1: 82, 2: 97}}
      Qwen3-VL-235B-A22B-*-AWQ*: {graphs: {2: 26}}
  - name: Qwen3-Instruct
    architectures: *qwen3
    marks: [hermes-calls]
    usual: true
    tools: hermes
  - name: QwQ
    architectures: [Qwen2ForCausalLM]
    marks: [hermes-calls, always-thinks, think-tokens]
    tools: hermes
    reasoning: deepseek_r1
  - name: Qwen2.5
    architectures: [Qwen2ForCausalLM]
    marks: [hermes-calls]
    usual: true
    tools: hermes
    reasoning: qwen3
    reasoning_if: [chatml, thinks, think-tokens]
    reasoning_since: 0.33.0  # a fine-tune may think on request
    presets:
      - models: [Qwen2.5-7B-Instruct, Qwen2.5-7B-Instruct-AWQ, Qwen2.5-7B-Instruct-GPTQ*]
        flags: {max-model-len: 32768}
      - {models: [Kimi-Dev-72B], flags: {max-model-len: 32768, kv-cache-dtype: fp8, gpu-memory-utilization: 0.9}}

  - name: Gemma 4
    architectures:
      - DiffusionGemmaForBlockDiffusion
      - Gemma4ForCausalLM
      - Gemma4ForConditionalGeneration
      - Gemma4UnifiedForConditionalGeneration
    tools: gemma4
    reasoning: gemma4
    model_types:
      gemma4: &gemma4 {video_frames: 32, frame_tokens: 78}
      gemma4_assistant: {draft_shares_cache: true}
      gemma4_text: {draft_shares_cache: true}
      gemma4_unified: *gemma4
      gemma4_unified_assistant: {draft_shares_cache: true}
      gemma4_unified_text: {draft_shares_cache: true}
    presets:
      # A video is one item of 2496 tokens, which must fit in a batch. 0.19 does not raise the batch by itself.
      - {models: [gemma-4-31B-it*], pins_family: true, flags: {max-num-batched-tokens: 4096}}
    speedups:
      - name: batch
        models: [gemma-4-26B-A4B*]
        since: 0.33.0
        flags: {max-num-batched-tokens: 8192}
        sources:
          - >-
            https://github.com/vllm-project/recipes at 8959cf6, models/Google/gemma-4-26B-A4B-it.yaml,
            for dgx_spark_gb10
  - name: FunctionGemma
    architectures: [Gemma3ForCausalLM]
    marks: [functiongemma-calls]
    patterns: {functiongemma-calls: '<start_function_call>'}
    tools: functiongemma
  - name: Gemma 1 to 3
    model_types:
      gemma: {defaults: {tie_word_embeddings: true}}
      gemma2: {defaults: {sliding_window_pattern: 2, tie_word_embeddings: true}}
      gemma3: {unchunked_media: true}
      gemma3_text:
        defaults:
          head_dim: 256
          max_position_embeddings: 131072
          num_attention_heads: 8
          num_key_value_heads: 4
          sliding_window_pattern: 6
          tie_word_embeddings: true
          vocab_size: 262208
      paligemma: {unchunked_media: true}

  - name: gpt-oss
    architectures: [GptOssForCausalLM]
    own_template: true
    tools: openai
    attention_sinks: [GptOssForCausalLM]
    presets:
      - {models: [gpt-oss-120b, gpt-oss-20b], pins_family: true, flags: {max-model-len: 131072}}
    speeds:
      gpt-oss-120b: {graphs: {1: 36, 2: 55}, eager: {2: 26}}
      gpt-oss-20b: {graphs: {1: 50}}

  - name: GLM-4.5
    architectures: [Glm4MoeForCausalLM, Glm4vForConditionalGeneration, Glm4vMoeForConditionalGeneration]
    marks: [glm45-calls, think]
    patterns: {glm45-calls: '<tool_call>\{function-name\}(\\n|\n)'}
    usual: [Glm4vMoeForConditionalGeneration]
    tools: glm45
    reasoning: glm45
    speeds:
      GLM-4.6-AWQ*: {graphs: {2: 17}}
  - name: GLM-4.7
    architectures:
      - Glm4MoeForCausalLM
      - Glm4MoeLiteForCausalLM
      - Glm5NextForCausalLM
      - Glm5NextForConditionalGeneration
      - GlmMoeDsaForCausalLM
    marks: [glm-calls, think]
    patterns: {glm-calls: '<arg_key>'}
    usual: true
    tools: glm47
    reasoning: glm45

  - name: MiniMax-M2
    architectures: [MiniMaxM2ForCausalLM]
    marks: [think]
    usual: true
    tools: minimax_m2
    reasoning: minimax_m2
    speeds:
      MiniMax-M2-AWQ*: {graphs: {2: 41}}
  - name: MiniMax-M3
    architectures: [MiniMaxM3SparseForCausalLM, MiniMaxM3SparseForConditionalGeneration]
    tools: minimax_m3
    reasoning: minimax_m3

  - name: Nemotron 3
    architectures:
      - NemotronHForCausalLM
      - NemotronHPuzzleForCausalLM
      - NemotronH_Nano_Omni_Reasoning_V3
      - NemotronH_Omni_Reasoning_V3
      - NemotronH_Super_Omni_Reasoning_V3
    marks: [xml-calls, think]
    usual: true
    tools: qwen3_coder
    reasoning: nemotron_v3
    model_types:
      nemotron_h: {defaults: {mamba_ssm_cache_dtype: float32, expert_matrices: 2}}
    speedups:
      - name: batch
        models: ["*Nemotron-3-Super-120B-A12B*"]
        since: 0.33.0
        flags: {max-num-batched-tokens: 16384}
        sources:
          - >-
            https://github.com/vllm-project/recipes at 8959cf6,
            models/nvidia/NVIDIA-Nemotron-3-Super-120B-A12B-BF16.yaml, for DGX Spark

  - name: Step-3
    architectures: [Step3TextForCausalLM, Step3VLForConditionalGeneration]
    tools: step3
    reasoning: step3
  - name: Step-3.5
    architectures: [Step3p5ForCausalLM, Step3p7ForConditionalGeneration]
    marks: [think]
    usual: true
    tools: step3p5
    reasoning: step3p5
  - name: Step-5
    architectures: [Step5ForCausalLM, Step5ForConditionalGeneration]
    tools: step5
    reasoning: step5

  - name: Llama 3.1
    architectures: [LlamaForCausalLM]
    marks: [llama-calls]
    patterns:
      llama-calls: {pattern: 'Respond in the format \{\\?"name\\?": function name', token: '<|python_tag|>'}
    tools: llama3_json
  - name: Llama 4
    architectures: [Llama4ForCausalLM, Llama4ForConditionalGeneration]
    tools: llama4_pythonic
    model_types:
      llama4_text: {defaults: {no_rope_layer_interval: 4}}
  - name: Muse Glimmer
    architectures: [MuseGlimmerForCausalLM, MuseGlimmerForConditionalGeneration]
    tools: muse_glimmer
    reasoning: muse_glimmer
  - name: Muse Spark
    architectures: [MuseSparkForConditionalGeneration]
    tools: muse
    reasoning: muse

  - name: Mistral
    architectures:
      - Ministral3ForCausalLM
      - Mistral3ForConditionalGeneration
      - MistralForCausalLM
      - MistralLarge3ForCausalLM
      - MistralLarge4ForCausalLM
      - MixtralForCausalLM
      - PixtralForConditionalGeneration
    marks: [mistral-calls]
    patterns:
      mistral-calls: {pattern: '\[TOOL_CALLS\]', token: '[TOOL_CALLS]'}
      mistral-think: '\[THINK\]'
    usual: [Ministral3ForCausalLM, Mistral3ForConditionalGeneration, MistralLarge3ForCausalLM, MistralLarge4ForCausalLM]
    tools: mistral
    reasoning: mistral
    reasoning_if: [mistral-think]
    reasoning_since: 0.32.0  # 0.19's refuses a tokenizer in the format of transformers
  # Such a model may have only a params.json, which names no architecture.
  - name: Mistral (own format)
    marks: [tekken]
    tools: mistral

  - name: Granite 4.2
    architectures: &granite
      - GraniteForCausalLM
      - GraniteMoeForCausalLM
      - GraniteMoeHybridForCausalLM
      - GraniteMoeSWAForCausalLM
      - GraniteMoeSharedForCausalLM
      - GraniteSWAForCausalLM
    marks: [xml-calls]
    tools: [granite_toolcall_parser, qwen3_coder]
    reasoning: granite_thinking_parser
    reasoning_if: [thinks]
  - name: Granite 4
    architectures: *granite
    marks: [hermes-calls]
    usual: [GraniteMoeHybridForCausalLM]
    tools: [granite4, hermes]
  - name: Granite 3
    architectures: *granite
    marks: [granite-calls]
    patterns: {granite-calls: '<\|tool_call\|>'}
    tools: granite

  - name: Hunyuan-A13B
    architectures: [HunYuanMoEV1ForCausalLM]
    tools: hunyuan_a13b
    reasoning: hunyuan_a13b
  - name: Hy3
    architectures: [HYV3ForCausalLM]
    tools: hy_v3
    reasoning: hy_v3
  - name: Hy4
    architectures:
      - HYV4FlashForCausalLM
      - HYV4FlashVLForConditionalGeneration
      - HYV4ForCausalLM
      - HYV4VLForConditionalGeneration
    tools: hy_v4
    reasoning: hy_v4

  - name: Command A
    architectures: [Cohere2ForCausalLM]
    marks: [cohere-calls]
    patterns: {cohere-calls: '<\|START_ACTION\|>'}
    tools: cohere_command3
    reasoning: cohere_command3
    package: cohere-melody
    model_types:
      cohere2: {defaults: {sliding_window_pattern: 4}}
  - name: Command A Plus
    architectures: [Cohere2MoeForCausalLM]
    tools: cohere_command4
    reasoning: cohere_command4
    package: cohere-melody

  - name: MiMo-V2
    architectures: [MiMoV2FlashForCausalLM]
    tools: qwen3_xml
    reasoning: qwen3
    reasoning_since: 0.33.0  # it thinks on request
  - name: MiMo-V2.5
    architectures: [MiMoV2ForCausalLM, MiMoV2OmniForCausalLM]
    tools: mimo
    reasoning: mimo
    calls_flash_attention: [MiMoV2OmniForCausalLM]

  - name: MiniCPM5
    architectures: [LlamaForCausalLM, MiniCPM5MoEForCausalLM]
    marks: [minicpm-calls]
    patterns: {minicpm-calls: '<param name='}
    usual: [MiniCPM5MoEForCausalLM]
    tools: minicpm5
  - name: MiniCPM-V 4.6
    architectures: [MiniCPMV4_6ForConditionalGeneration, MiniCPMV4_7ForConditionalGeneration]
    tools: qwen3_coder
    reasoning: qwen3
    reasoning_if: [thinks]
    reasoning_since: 0.33.0  # it thinks on request

  - name: LFM2
    architectures: [Lfm2ForCausalLM, Lfm2MoeForCausalLM, Lfm2VlForConditionalGeneration]
    marks: [lists-tools]
    usual: true
    tools: lfm2
    reasoning: qwen3
    reasoning_if: [always-thinks]
  - name: LFM3
    architectures: [Lfm3ForCausalLM, Lfm3OmniForConditionalGeneration, Lfm3VlForConditionalGeneration]
    marks: [xml-calls, thinks]
    usual: true
    tools: qwen3_coder
    reasoning: qwen3

  - name: Apertus
    architectures: [ApertusForCausalLM]
    tools: apertus
  - name: Beam
    architectures: [BeamForCausalLM]
    tools: beam
    reasoning: beam
  - name: dots3
    architectures: [Dots3NoteForCausalLM]
    tools: dots
    calls_flash_attention: [Dots3NoteForCausalLM]
  - name: Ergo
    architectures: [ErgoForCausalLM]
    own_template: true
    tools: ergo
    reasoning: ergo
  - name: ERNIE 4.5 Thinking
    architectures: [Ernie4_5_MoeForCausalLM, Ernie4_5_VLMoeForConditionalGeneration]
    marks: [hermes-calls, think]
    tools: ernie45
    reasoning: ernie45
  - name: GigaChat 3
    architectures: [DeepseekV3ForCausalLM]
    marks: [gigachat-calls]
    patterns: {gigachat-calls: '<function_usage>'}
    tools: gigachat3
  - name: Inkling
    architectures:
      - Inkling2ForConditionalGeneration
      - Inkling2LoopForConditionalGeneration
      - InklingForCausalLM
      - InklingForConditionalGeneration
    own_template: true
    tools: inkling
    reasoning: inkling
  - name: Intern-S1
    architectures: [InternS1ForConditionalGeneration]
    marks: [internlm-calls]
    patterns: {internlm-calls: '<\|action_start\|>'}
    tools: internlm
  - name: InternLM2
    architectures: [InternLM2ForCausalLM]
    tools: internlm
    tools_if: [lists-tools]
  - name: Jamba
    architectures: [JambaForCausalLM]
    marks: [listed-calls]
    patterns: {listed-calls: '<tool_calls>'}
    tools: jamba
  - name: K2 Horizon
    architectures: [K2HorizonForCausalLM]
    tools: k2_horizon
    reasoning: k2_horizon
  - name: Kolibri
    architectures: [Kolibri1ForCausalLM]
    tools: hermes
    reasoning: qwen3
  - name: Laguna
    architectures: [LagunaForCausalLM]
    tools: poolside_v1
    reasoning: poolside_v1
  - name: Ling 3
    architectures: [BailingMoeV3ForCausalLM, BailingMoeV3VLForConditionalGeneration]
    marks: [glm-calls, think]
    usual: true
    tools: ling3
    reasoning: ling3
  - name: LongCat-Flash
    architectures: [LongcatFlashForCausalLM, LongcatFlashNgramForCausalLM]
    marks: [longcat-calls]
    patterns: {longcat-calls: '<longcat_tool_call>.{0,80}?["''](name|arguments)\\?["'']: '}
    usual: [LongcatFlashForCausalLM]
    tools: longcat
  - name: Mellum 2
    architectures: [MellumForCausalLM]
    marks: [hermes-calls]
    usual: true
    tools: hermes
    reasoning: qwen3
    reasoning_if: [thinks]
  - name: Olmo 3
    architectures: [Olmo3ForCausalLM, OlmoHybridForCausalLM]
    marks: [olmo-calls]
    patterns: {olmo-calls: '<function_calls>'}
    usual: true
    tools: olmo3
    reasoning: olmo3
    reasoning_if: [always-thinks]
  - name: PLaMo 3
    architectures: [Plamo3ForCausalLM]
    marks: [plamo-tags]
    patterns: {plamo-tags: '<\|plamo:begin_'}
    tools: plamo3
    reasoning: plamo3
  - name: Ripple
    architectures: [RicursiveForCausalLM]
    tools: ripple
    reasoning: ripple
  - name: Seed-OSS
    architectures: [SeedOssForCausalLM]
    tools: seed_oss
    reasoning: seed_oss
  - name: xLAM
    architectures: [LlamaForCausalLM, Qwen2ForCausalLM]
    marks: [xlam-calls]
    patterns: {xlam-calls: 'tool_call_name'}
    tools: xlam
  - name: ZAYA1
    architectures: [ZayaForCausalLM]
    tools: zaya
    reasoning: zaya

  # Many fine-tunes and smaller families take over one of Qwen's two formats.
  - name: Qwen3-Coder's format
    marks: [xml-calls]
    tools: qwen3_coder
    reasoning: qwen3
    reasoning_if: [chatml, thinks, think-tokens]
    reasoning_since: 0.33.0  # it may think on request
  - name: Hermes's format
    marks: [hermes-calls]
    tools: hermes
    reasoning: qwen3
    reasoning_if: [chatml, thinks, think-tokens]
    reasoning_since: 0.33.0

  - name: Others, with no parser
    model_types:
      bagel: {unchunked_media: true}
      bailing_moe_linear: {cache: unknown}
      falcon_h1: {cache: both}
      falcon_mamba: {cache: state}
      gpt2: {defaults: {tie_word_embeddings: true}}
      gpt_bigcode: {defaults: {multi_query: true}}
      hymba: {cache: unknown}
      mamba: {cache: state}
      mamba2: {cache: state}
      minicpm3: {cache: unknown}
      molmo2: {unchunked_media: true}
      moondream3: {unchunked_media: true}
      phi4flash: {cache: unknown}
      plamo2: {cache: unknown}
      recurrent_gemma: {cache: unknown}
      rwkv: {cache: unknown}
      rwkv5: {cache: unknown}
      rwkv6: {cache: unknown}
      rwkv7: {cache: unknown}
      xlstm: {cache: unknown}

# The rest holds for every family.

# The marks that many families share. Two more are found in the tokenizer's files: `think-tokens` if it has <think> and
# </think>, and `tekken` if it is in Mistral's own format.
patterns:
  generation-prompt: 'add_generation_prompt'
  lists-tools: '\{%[^%]{0,200}\b(in|if|and|=) \(?tools\b'
  chatml: '<\|im_start\|>'
  think: '<think>'
  think-end: '</think>'
  hermes-calls: '<tool_call>.{0,80}?["''](name|arguments)\\?["'']: '
  xml-calls: '<tool_call>.{0,80}?<function='
  always-thinks: {pattern: '\A(?!.*</think>)((?!\bif\b).){0,300}<think>', in_prompt: true}
  # It opens a thought always, or has a switch that closes one.
  thinks: {pattern: '\A((?!\bif\b).){0,300}<think>|\A(?=.*<think>).*</think>', in_prompt: true}

# A field that means a cache which _sizing does not model.
unknown_fields:
  - compress_ratios
  - cross_attention_layers
  - hybrid_layer_pattern
  - is_encoder_decoder
  - num_key_value_heads_per_layer
  - swa_num_key_value_heads

# The names that a field of config.json goes by, besides its own.
aliases:
  conv_kernel: [mamba_d_conv]
  dtype: [torch_dtype]
  head_dim: [attention_head_dim, kv_channels]
  hidden_size: [n_embd, d_model, n_embed]
  intermediate_size: [n_inner, ffn_dim, ffn_hidden_size]
  layer_types: [layers_block_type]
  mamba_d_head: [mamba_head_dim, mamba_headdim]
  mamba_expand: [expand]
  mamba_n_groups: [n_groups, mamba_ngroups]
  mamba_n_heads: [mamba_num_heads, n_mamba_heads]
  mamba_ssm_cache_dtype: [mamba_ssm_dtype]
  max_position_embeddings: [n_positions, max_seq_len, seq_length, model_max_length, max_sequence_length]
  moe_intermediate_size: [expert_intermediate_size]
  num_attention_heads: [n_head, n_heads, num_heads]
  num_experts: [num_local_experts, n_routed_experts, moe_num_experts]
  num_experts_per_tok: [num_experts_per_token, experts_per_token, top_k_experts, moe_k, moe_top_k]
  num_hidden_layers: [n_layer, n_layers, num_layers]
  num_key_value_heads: [num_kv_heads, n_head_kv, multi_query_group_num, num_attention_groups]
  num_nextn_predict_layers: [mtp_num_hidden_layers]
  rope_parameters: [rope_scaling]
  sliding_window_pattern: [_sliding_window_pattern]
  state_size: [ssm_state_size, mamba_d_state]
