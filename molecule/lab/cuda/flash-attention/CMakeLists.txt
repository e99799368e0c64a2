# vLLM's fork of FlashAttention is only on GitHub. These two modules import, and hold no kernel.
foreach(name _vllm_fa2_C _vllm_fa3_C)
  configure_file(module.cpp.in ${name}.cpp)
  Python_add_library(${name} MODULE USE_SABI 3 WITH_SOABI ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  install(TARGETS ${name} LIBRARY DESTINATION vllm_flash_attn COMPONENT ${name})
endforeach()
