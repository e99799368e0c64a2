---
# What the planner knows about vLLM's parsers, beside the names that are read from each wheel.

# vLLM fails if one of these is combined with a parser of another name.
paired: [beam, cohere_command3, cohere_command4, hf]

# The parsers of the locked releases that no family has, and why.
unused:
  reasoning-parser:
    glm47: Another name for glm45, which older releases have too.
    granite: Granite 3.2 thinks only on request, and the parser does not work with structured outputs.
    hf: &hf >-
      It refuses strict tools, a forced call and parallel_tool_calls=false, and fails the start on a response_template
      that it cannot serve. Kolibri, which has one, also works with hermes and qwen3.
    holo2: Holo2 cannot be told from other fine-tunes of Qwen3-VL, and gets theirs.
    minicpmv: It overlooks a thought that the prompt has closed, and then takes the whole answer for thought.
    minimax_m2_append_think: It leaves the thoughts in the answer.
    musespark: &muse Another name for muse.
    musespark1x: *muse
    openai_gptoss: vLLM sets it by itself.
  tool-call-parser:
    granite-20b-fc: &template The model's own chat template does not ask for this format.
    hf: *hf
    llama4_json: Another name for llama3_json.
    musespark: *muse
    musespark1x: *muse
    phi4_mini_json: *template
    pythonic: *template
    qwen3_json: Another name for hermes.
    zaya_xml: Another name for zaya.

# The parsers of releases that are older than every wheel in _knowledge/locks, from their source.
releases:
  "0.16.0":
    reasoning-parser: >-
      deepseek_r1 deepseek_v3 ernie45 glm45 granite holo2 hunyuan_a13b kimi_k2 minimax_m2 minimax_m2_append_think
      mistral olmo3 openai_gptoss qwen3 seed_oss step3 step3p5
    tool-call-parser: >-
      deepseek_v3 deepseek_v31 deepseek_v32 ernie45 functiongemma gigachat3 glm45 glm47 granite granite-20b-fc hermes
      hunyuan_a13b internlm jamba kimi_k2 llama3_json llama4_json llama4_pythonic longcat minimax minimax_m2 mistral
      olmo3 openai phi4_mini_json pythonic qwen3_coder qwen3_xml seed_oss step3 step3p5 xlam
  "0.19.0":
    reasoning-parser: >-
      deepseek_r1 deepseek_v3 ernie45 gemma4 glm45 granite holo2 hunyuan_a13b kimi_k2 minimax_m2 minimax_m2_append_think
      mistral nemotron_v3 olmo3 openai_gptoss qwen3 seed_oss step3 step3p5
    tool-call-parser: >-
      deepseek_v3 deepseek_v31 deepseek_v32 ernie45 functiongemma gemma4 gigachat3 glm45 glm47 granite granite-20b-fc
      granite4 hermes hunyuan_a13b internlm jamba kimi_k2 llama3_json llama4_json llama4_pythonic longcat minimax
      minimax_m2 mistral olmo3 openai phi4_mini_json pythonic qwen3_coder qwen3_xml seed_oss step3 step3p5 xlam
  "0.32.0":
    reasoning-parser: >-
      cohere_command3 cohere_command4 deepseek_r1 deepseek_v3 deepseek_v4 deepseek_v41 ernie45 gemma4 glm45 glm47
      granite granite_thinking_parser hf holo2 hunyuan_a13b hy_v3 hy_v4 inkling k2_horizon kimi_k2 kimi_k3 ling3 mimo
      minicpmv minimax_m2 minimax_m2_append_think minimax_m3 mistral muse_glimmer nemotron_v3 olmo3 openai_gptoss plamo3
      poolside_v1 qwen3 seed_oss step3 step3p5
    tool-call-parser: >-
      apertus cohere_command3 cohere_command4 deepseek_v3 deepseek_v31 deepseek_v32 deepseek_v4 deepseek_v41 dots
      ernie45 functiongemma gemma4 gigachat3 glm45 glm47 granite granite-20b-fc granite4 hermes hf hunyuan_a13b hy_v3
      hy_v4 inkling internlm jamba k2_horizon kimi_k2 kimi_k3 lfm2 ling3 llama3_json llama4_json llama4_pythonic longcat
      mimo minicpm5 minimax_m2 minimax_m3 mistral muse_glimmer olmo3 openai phi4_mini_json plamo3 poolside_v1 pythonic
      qwen3_coder qwen3_json qwen3_xml seed_oss step3 step3p5 xlam
