"""Keeps FlashInfer's gated delta net (GDN) prefill kernels on disk. This runs inside vLLM's workers.

FlashInfer 0.7.2 has them in memory alone, so every start of Qwen3.5 compiles them again. 0.7.6 puts them into its disk
cache for CuTe DSL. 0.7.2 already has that cache, and this puts them there.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

EXTENSION = "spark_vllm._runtime.gdn_kernels.WorkerExtension"
VARIABLE = "SPARK_VLLM_KEEP_GDN_KERNELS"
FLASHINFER = "0.7.2.post1"  # whose private names these are
_MODULE = "spark_gdn_prefill"
_UNUSABLE = "unusable"

Kernel = Callable[..., Any]


class WorkerExtension:
    """The class that --worker-extension-cls names."""

    @staticmethod
    def init_worker_extension(worker: Any) -> None:
        """Install the cache if the model has such layers.

        vLLM calls this once the worker has its GPU, and before it loads the model.
        """
        try:
            if hasattr(worker.vllm_config.model_config.hf_text_config, "linear_key_head_dim"):
                install()
        except Exception as error:  # a cache is no reason not to serve
            _say(f"are not kept: {error!r}")


def install() -> None:
    if (version := import_module("flashinfer").__version__) != FLASHINFER:
        _say(f"are left to FlashInfer {version}")
        return
    disk = import_module("flashinfer.jit.cute_dsl_core")
    memory: Any = import_module("flashinfer.gdn_kernels.delta_rule_dsl.custom_compile_cache")
    if not disk.cute_dsl_cache_disabled():
        sources = sorted(Path(memory.__file__).parents[1].rglob("*.py"))
        digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
        memory._in_mem_compile_cache = KeptKernels(partial(disk.JitSpecCuteDsl, _MODULE, source_sha256=digest))


class KeptKernels:
    """Takes the place of FlashInfer's dict of compiled kernels. `spec` gives its record of one kernel on disk.

    A kernel that has just been compiled is used as it is, so a first start runs what it would run without this.
    """

    def __init__(self, spec: Callable[[str, Callable[[], Kernel | None]], Any]) -> None:
        self._spec = spec
        self._compiled: dict[Hashable, Kernel] = {}
        self._loaded: dict[Hashable, Kernel] = {}

    def get(self, key: Hashable) -> Kernel | None:
        if (kernel := self._compiled.get(key, self._loaded.get(key))) is not None:
            return kernel
        try:
            if (spec := self._on_disk(key)) and (kernel := spec.try_load()) is not None:
                self._loaded[key] = partial(self._first_call, key, kernel, spec.module_dir)
                _say(f"loaded from disk: {len(self._loaded)}")
        except Exception as error:
            _say(f"cannot be read: {error!r}")
        return self._loaded.get(key)

    def __setitem__(self, key: Hashable, kernel: Kernel) -> None:
        self._compiled[key] = kernel
        _say(f"compiled: {len(self._compiled)}")
        try:
            if spec := self._on_disk(key):
                spec.compile_and_persist()
        except Exception as error:
            _say(f"cannot be written: {error!r}")

    def _on_disk(self, key: Hashable) -> Any:
        """Return FlashInfer's record of a kernel, or None if the stored ones do not run.

        The key names the kernel's class, its parameters and the GPU's architecture.
        """
        spec = self._spec(hashlib.sha256(repr(key).encode()).hexdigest()[:24], lambda: self._compiled.get(key))
        return None if (spec.module_dir / _UNUSABLE).exists() else spec

    def _first_call(self, key: Hashable, kernel: Kernel, folder: Path, *arguments: Any, **options: Any) -> Any:
        """Call a kernel from disk, and give them all up if it fails.

        vLLM's warm-up makes this call and goes on, and the first request then compiles them.
        """
        try:
            result = kernel(*arguments, **options)
        except Exception as error:
            self._loaded.clear()
            with suppress(OSError):
                (folder / _UNUSABLE).write_text(f"{error!r}\n")
            _say(f"from disk do not run, so each start will compile them. To try again, remove {folder}")
            raise
        self._loaded[key] = kernel
        return result


def _say(what: str) -> None:
    print(f"spark: GDN kernels {what}", flush=True)
