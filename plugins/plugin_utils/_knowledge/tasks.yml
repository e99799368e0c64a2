---
# Architectures whose task their name's ending does not give. Each entry is a pattern for the whole name.

# vLLM marks these supports_transcription_only. Other speech models generate text too, and are served for both.
transcribe:
  - (Canary|CohereAsr|FireRedASR2|FunASR|MingV3ASR|MossTranscribeDiarize|Whisper)ForConditionalGeneration

# Rankers, and late-interaction models, which have a vector for each token and so can only score.
rerank:
  - .*ForRanking
  - (HF_|Ops)?Col[A-Z].*
  - ModernVBertModel
  - Qwen3VLNemotronEmbedModel

embed:
  - RobertaForMaskedLM

# vLLM serves these at routes that no probe asks. By what they are.
unproved:
  a reward model: [.*RewardModel, .*ForRewardModeling]
  a token classifier: [.*ForTokenClassification, .*ForJointSchema]
  a classifier: [.*For(Audio|Image|Video)Classification, .*ClassificationModel]
  a masked language model: [BertForMaskedLM]
  a geospatial model: [Terratorch]

# vLLM loads this one as its ...ForCausalLM.
generate:
  - Gemma2Model
