"""Holds FlashInfer's prefill to its `fa2` kernels, which are a GB10's only ones. An H100 would take faster ones."""

import sys
from importlib.machinery import PathFinder
from typing import Any


class _WithoutFa3:
    @staticmethod
    def find_spec(name: str, path: Any, target: Any = None) -> Any:
        if name != "flashinfer.utils":
            return None
        spec: Any = PathFinder.find_spec(name, path, target)
        run = spec.loader.exec_module

        def exec_module(module: Any) -> None:
            run(module)
            module.is_fa3_backend_supported = lambda *_, **__: False

        spec.loader.exec_module = exec_module
        return spec


sys.meta_path.insert(0, _WithoutFa3)
