"""What this machine offers the models. Only what starts or checks a GPU imports torch."""

import gc
import math
import os
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from groundqa.errors import InputError


def can_run_gpu_profile() -> bool:
    """A GPU counts even if its driver is too old, so that `start_device` gets to say so."""
    return _has_gpu_extra() and _nvidia_smi("--list-gpus").startswith("GPU")


def start_device(device: str) -> str:
    """Check that the device computes, and return its name. A GPU never falls back on the CPU."""
    if device == "cpu":
        return "the processor"
    import torch

    try:
        # A sum, because a GPU that this build has no code for fails only at its first kernel.
        torch.ones(2, device=device).sum().item()
    except (AssertionError, RuntimeError) as error:
        raise InputError(
            f"torch {torch.__version__} cannot use the GPU: {' '.join(str(error).split())[:400]}. "
            "docs/deployment.md says which driver it needs; GROUNDQA_PROFILE=cpu with "
            "GROUNDQA_DEVICE=cpu needs none"
        ) from None
    return str(torch.cuda.get_device_name())


def spare_gpu_bytes() -> float:
    """What torch could still allocate on the GPU. It is infinite where no model is on one."""
    if not (cuda := _started_cuda()):
        return math.inf
    free, total = cuda.mem_get_info()
    allowed = total * cuda.get_per_process_memory_fraction()
    return float(min(free + cuda.memory_reserved(), allowed) - cuda.memory_allocated())


def is_out_of_memory(error: Exception) -> bool:
    # cuBLAS and cuDNN allocate outside torch, and report it in their own words.
    causes = ("out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED")
    return isinstance(error, MemoryError) or any(cause in str(error) for cause in causes)


def release_gpu_memory() -> None:
    gc.collect()
    if cuda := _started_cuda():
        cuda.empty_cache()


def gpu_has_bf16() -> bool:
    import torch

    return bool(torch.cuda.is_bf16_supported(including_emulation=False))


def fastest_precision(device: str) -> str:
    if device == "cuda":
        return "bf16" if _gpu_capability() >= 8 else "fp32"
    if cpu_has("amx_bf16"):  # its matrix units also speed up attention and the segmenter
        return "bf16"
    return "int8" if cpu_has("avx2") else "fp32"


def cpu_has(instructions: str) -> bool:
    """Whether Linux lists this flag for the processor."""
    try:
        return instructions in Path("/proc/cpuinfo").read_text().split()
    except OSError:
        return False


def _started_cuda() -> Any:
    torch = sys.modules.get("torch")
    return torch.cuda if torch and torch.cuda.is_initialized() else None


def _has_gpu_extra() -> bool:
    torch = find_spec("torch")
    if not (torch and torch.origin and find_spec("timm") and find_spec("torchvision")):
        return False
    return any(Path(torch.origin).parent.glob("lib/*torch_cuda.*"))


def _gpu_capability() -> float:
    """The lowest CUDA compute capability here, or 0 if it is not known."""
    try:
        listing = _nvidia_smi("--query-gpu=compute_cap", "--format=csv,noheader")
        return min(map(float, listing.split()))
    except ValueError:
        return 0.0


@cache
def _nvidia_smi(*arguments: str) -> str:
    """What it prints, or nothing. Asking CUDA itself would break later forks."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return ""
    try:
        return subprocess.check_output(
            ["nvidia-smi", *arguments], text=True, timeout=30, stderr=subprocess.DEVNULL
        )
    except (OSError, subprocess.SubprocessError):
        return ""
