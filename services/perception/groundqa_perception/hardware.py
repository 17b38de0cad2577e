"""What this machine offers the models. Only `start_device` imports torch."""

import os
import subprocess
from functools import cache
from importlib.util import find_spec
from pathlib import Path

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
