---
# A family is the models that write tool calls and thoughts alike. The first entry that suits a model counts.
#
#   architectures    any, if there is none
#   marks            all must be in the model's chat template; module_utils/_models/marks.py defines them
#   usual            the architectures or model types that get this entry when no template tells; `true` for all
#   tools, reasoning the parser. Of a list, the first that the release has
#   tools_if, reasoning_if   marks that this parser alone needs
#   reasoning_since  the first release whose parser suits this family
#   own_template     vLLM writes the prompt itself, so a model with no template is no base model
#   package          what the parsers import and no lock has. They are then left to the owner
#   flags            what else the family needs
#
# Most reasoning parsers take all for thought until they see its end, so a model that may answer at once gets none.

# DeepSeek-R1's distills come first, since they share the architectures of Qwen and Llama.
- name: DeepSeek-R1 distill
  architectures: [LlamaForCausalLM, Qwen2ForCausalLM, Qwen3ForCausalLM]
  marks: [deepseek-calls, think-end]
  reasoning: deepseek_r1
# The templates of R1, V3 and V3.1 do not show the model its tools. Those in vLLM's examples do.
- name: DeepSeek-R1
  architectures: [DeepseekV3ForCausalLM]
  marks: [deepseek-calls, fenced-calls, think-end]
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
- name: DeepSeek-V4.1
  architectures: [DeepseekV41ForCausalLM]
  own_template: true
  tools: deepseek_v41
  reasoning: deepseek_v41

- name: Kimi K2
  architectures: [DeepseekV3ForCausalLM, KimiLinearForCausalLM]
  marks: [kimi-calls]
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
  tools: qwen3_coder
  reasoning: qwen3
  reasoning_since: 0.33.0
- name: Qwen3.5
  architectures: *qwen3-5
  marks: [xml-calls, think]
  usual: true
  tools: qwen3_coder
  reasoning: qwen3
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

- name: Gemma 4
  architectures:
    - DiffusionGemmaForBlockDiffusion
    - Gemma4ForCausalLM
    - Gemma4ForConditionalGeneration
    - Gemma4UnifiedForConditionalGeneration
  tools: gemma4
  reasoning: gemma4
- name: FunctionGemma
  architectures: [Gemma3ForCausalLM]
  marks: [functiongemma-calls]
  tools: functiongemma

- name: gpt-oss
  architectures: [GptOssForCausalLM]
  own_template: true
  tools: openai

- name: GLM-4.5
  architectures: [Glm4MoeForCausalLM, Glm4vForConditionalGeneration, Glm4vMoeForConditionalGeneration]
  marks: [glm45-calls, think]
  usual: [Glm4vMoeForConditionalGeneration]
  tools: glm45
  reasoning: glm45
- name: GLM-4.7
  architectures:
    - Glm4MoeForCausalLM
    - Glm4MoeLiteForCausalLM
    - Glm5NextForCausalLM
    - Glm5NextForConditionalGeneration
    - GlmMoeDsaForCausalLM
  marks: [glm-calls, think]
  usual: true
  tools: glm47
  reasoning: glm45

- name: MiniMax-M2
  architectures: [MiniMaxM2ForCausalLM]
  marks: [think]
  usual: true
  tools: minimax_m2
  reasoning: minimax_m2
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
  tools: llama3_json
- name: Llama 4
  architectures: [Llama4ForCausalLM, Llama4ForConditionalGeneration]
  tools: llama4_pythonic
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
  tools: cohere_command3
  reasoning: cohere_command3
  package: cohere-melody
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

- name: MiniCPM5
  architectures: [LlamaForCausalLM, MiniCPM5MoEForCausalLM]
  marks: [minicpm-calls]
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
  tools: internlm
- name: InternLM2
  architectures: [InternLM2ForCausalLM]
  tools: internlm
  tools_if: [lists-tools]
- name: Jamba
  architectures: [JambaForCausalLM]
  marks: [listed-calls]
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
  usual: true
  tools: olmo3
  reasoning: olmo3
  reasoning_if: [always-thinks]
- name: PLaMo 3
  architectures: [Plamo3ForCausalLM]
  marks: [plamo-tags]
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
