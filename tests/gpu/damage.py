"""A worker extension for a vLLM release's Python, with which a test spoils a running server."""

import torch


class Damage:
    @torch.inference_mode()
    def forget_states(self):
        """Zero all states of the linear attention, cached ones too. Other cache blocks share that memory."""
        layers = self.vllm_config.compilation_config.static_forward_context.items()
        states = [layer.kv_cache[1] for name, layer in layers if name.endswith("linear_attn")]
        for state in states:
            state.zero_()
        torch.cuda.synchronize()
        return len(states)

    @torch.inference_mode()
    def spoil_weights(self):
        heads = [weight for name, weight in self.get_model().named_parameters() if "lm_head" in name]
        for head in heads:
            head.fill_(torch.nan)
        torch.cuda.synchronize()
        return len(heads)
