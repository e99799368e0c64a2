---
# The generative architectures in the registries of old releases. Those of later ones are read from their wheels.
# A release between `absent_up_to` and `present_in` gets the benefit of the doubt.
added:
  - present_in: "0.16.0"
    architectures: >-
      AfmoeForCausalLM ApertusForCausalLM AquilaForCausalLM AquilaModel ArceeForCausalLM ArcticForCausalLM
      AriaForConditionalGeneration AudioFlamingo3ForConditionalGeneration AyaVisionForConditionalGeneration
      BagelForConditionalGeneration BaiChuanForCausalLM BaichuanForCausalLM BailingMoeForCausalLM
      BailingMoeV2ForCausalLM BambaForCausalLM BeeForConditionalGeneration Blip2ForConditionalGeneration
      BloomForCausalLM ChameleonForConditionalGeneration ChatGLMForConditionalGeneration ChatGLMModel
      Cohere2ForCausalLM Cohere2VisionForConditionalGeneration CohereForCausalLM CwmForCausalLM DbrxForCausalLM
      DeciLMForCausalLM DeepseekForCausalLM DeepseekOCR2ForCausalLM DeepseekOCRForCausalLM DeepseekV2ForCausalLM
      DeepseekV32ForCausalLM DeepseekV3ForCausalLM DeepseekVLV2ForCausalLM Dots1ForCausalLM DotsOCRForCausalLM
      Eagle2_5_VLForConditionalGeneration Emu3ForConditionalGeneration Ernie4_5ForCausalLM Ernie4_5_MoeForCausalLM
      Ernie4_5_VLMoeForConditionalGeneration Exaone4ForCausalLM ExaoneForCausalLM ExaoneMoEForCausalLM
      Fairseq2LlamaForCausalLM FalconForCausalLM FalconH1ForCausalLM FalconMambaForCausalLM FlexOlmoForCausalLM
      FunAudioChatForConditionalGeneration FuyuForCausalLM GLM4VForCausalLM GPT2LMHeadModel GPTBigCodeForCausalLM
      GPTJForCausalLM GPTNeoXForCausalLM Gemma2ForCausalLM Gemma3ForCausalLM Gemma3ForConditionalGeneration
      Gemma3nForCausalLM Gemma3nForConditionalGeneration GemmaForCausalLM Glm4ForCausalLM Glm4MoeForCausalLM
      Glm4MoeLiteForCausalLM Glm4vForConditionalGeneration Glm4vMoeForConditionalGeneration
      GlmAsrForConditionalGeneration GlmForCausalLM GlmMoeDsaForCausalLM GlmOcrForConditionalGeneration
      GptOssForCausalLM GraniteForCausalLM GraniteMoeForCausalLM GraniteMoeHybridForCausalLM
      GraniteMoeSharedForCausalLM GraniteSpeechForConditionalGeneration GritLM Grok1ForCausalLM Grok1ModelForCausalLM
      H2OVLChatModel HCXVisionForCausalLM HunYuanDenseV1ForCausalLM HunYuanMoEV1ForCausalLM
      HunYuanVLForConditionalGeneration IQuestCoderForCausalLM IQuestLoopCoderForCausalLM
      Idefics3ForConditionalGeneration InternLM2ForCausalLM InternLM2VEForCausalLM InternLM3ForCausalLM
      InternLMForCausalLM InternS1ForConditionalGeneration InternS1ProForConditionalGeneration InternVLChatModel
      InternVLForConditionalGeneration IsaacForConditionalGeneration JAISLMHeadModel Jais2ForCausalLM JambaForCausalLM
      KananaVForConditionalGeneration KeyeForConditionalGeneration KeyeVL1_5ForConditionalGeneration
      KimiK25ForConditionalGeneration KimiLinearForCausalLM KimiVLForConditionalGeneration LLaMAForCausalLM
      Lfm2ForCausalLM Lfm2MoeForCausalLM Lfm2VlForConditionalGeneration LightOnOCRForConditionalGeneration
      Llama4ForCausalLM Llama4ForConditionalGeneration LlamaForCausalLM LlamaModel Llama_Nemotron_Nano_VL
      LlavaForConditionalGeneration LlavaNextForConditionalGeneration LlavaNextVideoForConditionalGeneration
      LlavaOnevisionForConditionalGeneration LongcatFlashForCausalLM MPTForCausalLM Mamba2ForCausalLM MambaForCausalLM
      MantisForConditionalGeneration MiDashengLMModel MiMoForCausalLM MiMoV2FlashForCausalLM MiniCPM3ForCausalLM
      MiniCPMForCausalLM MiniCPMO MiniCPMV MiniMaxForCausalLM MiniMaxM1ForCausalLM MiniMaxM2ForCausalLM
      MiniMaxText01ForCausalLM MiniMaxVL01ForConditionalGeneration Mistral3ForConditionalGeneration MistralForCausalLM
      MistralLarge3ForCausalLM MistralModel MixtralForCausalLM Molmo2ForConditionalGeneration MolmoForCausalLM
      MptForCausalLM MusicFlamingoForConditionalGeneration NVLM_D NemotronForCausalLM NemotronHForCausalLM
      NemotronHPuzzleForCausalLM NemotronH_Nano_VL_V2 NemotronParseForConditionalGeneration OPTForCausalLM
      Olmo2ForCausalLM Olmo3ForCausalLM OlmoForCausalLM OlmoeForCausalLM OpenCUAForConditionalGeneration
      OpenPanguVLForConditionalGeneration OrionForCausalLM OuroForCausalLM Ovis Ovis2_5
      PaddleOCRVLForConditionalGeneration PaliGemmaForConditionalGeneration PanguEmbeddedForCausalLM
      PanguProMoEV2ForCausalLM PanguUltraMoEForCausalLM PersimmonForCausalLM Phi3ForCausalLM Phi3VForCausalLM
      Phi4MMForCausalLM PhiForCausalLM PhiMoEForCausalLM PixtralForConditionalGeneration Plamo2ForCausalLM
      Plamo3ForCausalLM QWenLMHeadModel Qwen2AudioForConditionalGeneration Qwen2ForCausalLM Qwen2Model
      Qwen2MoeForCausalLM Qwen2VLForConditionalGeneration Qwen2_5OmniForConditionalGeneration Qwen2_5OmniModel
      Qwen2_5_VLForConditionalGeneration Qwen3ASRForConditionalGeneration Qwen3ForCausalLM Qwen3MoeForCausalLM
      Qwen3NextForCausalLM Qwen3OmniMoeForConditionalGeneration Qwen3VLForConditionalGeneration
      Qwen3VLMoeForConditionalGeneration QwenVLForConditionalGeneration RForConditionalGeneration RWForCausalLM
      SeedOssForCausalLM SkyworkR1VChatModel SmolLM3ForCausalLM SmolVLMForConditionalGeneration SolarForCausalLM
      StableLMEpochForCausalLM StableLmForCausalLM Starcoder2ForCausalLM Step1ForCausalLM Step3TextForCausalLM
      Step3VLForConditionalGeneration Step3p5ForCausalLM StepVLForConditionalGeneration
      Tarsier2ForConditionalGeneration TarsierForConditionalGeneration TeleChat2ForCausalLM TeleChatForCausalLM
      TeleFLMForCausalLM UltravoxModel VoxtralForConditionalGeneration VoxtralRealtimeGeneration
      WhisperForConditionalGeneration XverseForCausalLM Zamba2ForCausalLM
  - present_in: "0.19.0"
    absent_up_to: "0.16.0"
    architectures: >-
      AXK1ForCausalLM BailingMoeV2_5ForCausalLM CohereAsrForConditionalGeneration FireRedASR2ForConditionalGeneration
      FunASRForConditionalGeneration HCXVisionV2ForCausalLM HyperCLOVAXForCausalLM MoonshotKimiaForCausalLM
      OlmoHybridForCausalLM Ovis2_6ForCausalLM Ovis2_6_MoeForCausalLM Qwen3ASRRealtimeGeneration
      Qwen3_5ForConditionalGeneration Qwen3_5MoeForConditionalGeneration SarvamMLAForCausalLM SarvamMoEForCausalLM
  - present_in: "0.19.0"
    absent_up_to: "0.18"
    architectures: Gemma4ForCausalLM Gemma4ForConditionalGeneration
  - present_in: "0.32.0"
    absent_up_to: "0.19.0"
    architectures: >-
      BailingMoeV3ForCausalLM BailingMoeV3VLForConditionalGeneration Cohere2MoeForCausalLM
      CohereCompassForConditionalGeneration Cosmos3EdgeForConditionalGeneration Cosmos3ForConditionalGeneration
      DeepseekV41ForCausalLM DeepseekV4ForCausalLM DeepseekV4ForConditionalGeneration DiffusionGemmaForBlockDiffusion
      Dots3NoteForCausalLM Exaone4_5_ForConditionalGeneration ExaoneMoeForCausalLM
      Gemma4UnifiedForConditionalGeneration Glm5NextForCausalLM Glm5NextForConditionalGeneration
      Granite4VisionForConditionalGeneration GraniteMoeSWAForCausalLM GraniteSWAForCausalLM
      GraniteSpeechPlusForConditionalGeneration HYV3ForCausalLM HYV4ForCausalLM HfMoondream HrmTextForCausalLM
      InklingForCausalLM InklingForConditionalGeneration InternS2MobiusForConditionalGeneration
      InternS2PreviewForConditionalGeneration K2HorizonForCausalLM KimiK3ForConditionalGeneration LagunaForCausalLM
      LlavaOnevision2ForConditionalGeneration LongcatFlashNgramForCausalLM MellumForCausalLM MiMoV2ForCausalLM
      MiMoV2OmniForCausalLM MiniCPMV4_6ForConditionalGeneration MiniCPMV4_7ForConditionalGeneration
      MiniMaxM3SparseForCausalLM MiniMaxM3SparseForConditionalGeneration Ministral3ForCausalLM Moondream3ForCausalLM
      MossAudioModel MossTranscribeDiarizeForConditionalGeneration MuseGlimmerForCausalLM
      MuseGlimmerForConditionalGeneration NanbeigeForCausalLM NemotronH_Nano_Omni_Reasoning_V3
      NemotronH_Omni_Reasoning_V3 NemotronH_Super_Omni_Reasoning_V3 OpenVLAForActionPrediction Param2MoEForCausalLM
      Phi4ForCausalLMV QianfanOCRForConditionalGeneration Qwen3_5ForCausalLM Qwen3_5MoeForCausalLM Qwen4ExpForCausalLM
      Qwen4ExpForConditionalGeneration Rnj1ForCausalLM Step3p7ForConditionalGeneration TeleChat3ForCausalLM
      UnlimitedOCRForCausalLM VaultGemmaForCausalLM VibeVoiceAsrForConditionalGeneration

# Those that vLLM has since dropped, by the last release that has them.
removed_after:
  "0.22.0": >-
    JAISLMHeadModel
  "0.23.0": >-
    BaiChuanForCausalLM BaichuanForCausalLM BambaForCausalLM Dots1ForCausalLM InternLM2VEForCausalLM
    InternLMForCausalLM MiniMaxForCausalLM MiniMaxM1ForCausalLM MiniMaxText01ForCausalLM
    MiniMaxVL01ForConditionalGeneration OpenPanguVLForConditionalGeneration QWenLMHeadModel
    QwenVLForConditionalGeneration Tarsier2ForConditionalGeneration XverseForCausalLM
  "0.24.0": >-
    AquilaForCausalLM AquilaModel AyaVisionForConditionalGeneration Grok1ForCausalLM Grok1ModelForCausalLM
    MantisForConditionalGeneration MusicFlamingoForConditionalGeneration TarsierForConditionalGeneration
  "0.25.0": >-
    FuyuForCausalLM PersimmonForCausalLM TeleChatForCausalLM
  "0.26.0": >-
    OuroForCausalLM Plamo2ForCausalLM
  "0.28.0": >-
    ArcticForCausalLM ChameleonForConditionalGeneration Fairseq2LlamaForCausalLM GritLM HCXVisionForCausalLM
    MPTForCausalLM MptForCausalLM RWForCausalLM StableLMEpochForCausalLM
