"""A script for a release's Python: FlashInfer builds and loads its sampler, as in a first start. Prints the library."""

from flashinfer.jit.sampling import gen_sampling_module

module = gen_sampling_module()
assert module.build_and_load().top_k_top_p_sampling_from_probs
print(module.get_library_path())
