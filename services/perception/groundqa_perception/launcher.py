"""The command that starts Triton: from the `nvidia-pytriton` wheel, or in NVIDIA's container."""

import hashlib
import os
import shutil
import sys
import sysconfig
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from groundqa.errors import InputError

MODEL_REPOSITORY = Path(__file__).with_name("model_repository")
_CONTAINER_TRITON = Path("/opt/tritonserver")
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_LIBPYTHON = f"libpython{_PYTHON}.so.1.0"
_STUB = "triton_python_backend_stub"


class TritonCommand(NamedTuple):
    argv: list[str]
    env: dict[str, str]  # the whole environment, this process's GROUNDQA_* settings included
    cwd: Path


def why_triton_cannot_run() -> str | None:
    """One line that names the cause, or None if Triton can start here."""
    if sys.platform != "linux":
        return "Triton runs on Linux only"
    if find_spec("tritonclient") is None:
        return "tritonclient is not installed (the `triton` extra has it)"
    if _in_container():
        return None
    wheel = _wheel_triton()
    if wheel is None and sys.version_info < (3, 13):
        return "nvidia-pytriton is not installed (the `triton` extra has it; it needs glibc 2.35)"
    if wheel is None or not _wheel_stub(wheel).exists():
        return f"nvidia-pytriton has no backend for Python {_PYTHON}; use Python 3.11 or 3.12"
    if _libpython() is None:
        return f"this Python has no shared library ({_LIBPYTHON}), which Triton loads"
    if not version("numpy").startswith("1."):
        return "Triton's Python backend aborts on NumPy 2 (the `triton` extra installs NumPy 1)"
    return None


def triton_command(
    run_dir: Path,
    grpc_port: int,
    metrics_port: int,
    *,
    host: str = "127.0.0.1",
    repository: Path | None = None,
) -> TritonCommand:
    """Prepare `run_dir`, which belongs to one server at a time. SIGTERM stops the server."""
    if reason := why_triton_cannot_run():
        raise InputError(f"Triton cannot start: {reason}")
    run_dir = run_dir.absolute()
    # The backend imports from its working directory, so that must hold nothing.
    cwd = run_dir / "empty"
    cwd.mkdir(parents=True, exist_ok=True)
    # The backend ignores PYTHONPATH, and takes its packages from the first Python on PATH.
    env = os.environ | {"PATH": _before("PATH", Path(sys.executable).parent)}
    wheel = _wheel_triton()
    if wheel is None or _in_container():
        root, backends = _CONTAINER_TRITON, _CONTAINER_TRITON / "backends"
    else:
        root, backends = wheel, _assemble_backends(wheel, run_dir / "backends")
        wheel_libraries = wheel.parents[1] / "nvidia_pytriton.libs"
        libpython = _link_libpython(run_dir / "libpython")
        env["LD_LIBRARY_PATH"] = _before("LD_LIBRARY_PATH", libpython, wheel_libraries)
    argv = [
        str(root / "bin" / "tritonserver"),
        f"--model-repository={(repository or MODEL_REPOSITORY).absolute()}",
        f"--backend-directory={backends}",
        f"--backend-config=python,shm-region-prefix-name={clear_shared_memory(run_dir)}",
        "--disable-auto-complete-config",  # it would start the backend twice
        "--allow-http=false",
        f"--grpc-address={f'[{host}]' if ':' in host else host}",
        f"--grpc-port={grpc_port}",
        "--allow-metrics=true",
        "--allow-gpu-metrics=false",
        f"--metrics-address={host}",
        f"--metrics-port={metrics_port}",
        "--exit-timeout-secs=5",
    ]
    return TritonCommand(argv, env, cwd)


def clear_shared_memory(run_dir: Path) -> str:
    """Remove what a killed server of this folder left in shared memory, and return its prefix."""
    prefix = f"groundqa_{hashlib.sha256(bytes(run_dir.absolute())).hexdigest()[:16]}_"
    for region in Path("/dev/shm").glob(f"{prefix}*"):
        region.unlink(missing_ok=True)
    return prefix


def _in_container() -> bool:
    return (_CONTAINER_TRITON / "backends" / "python" / _STUB).exists()


def _wheel_triton() -> Path | None:
    package = find_spec("pytriton")
    return Path(package.origin).with_name("tritonserver") if package and package.origin else None


def _wheel_stub(wheel: Path) -> Path:
    return wheel / "python_backend_stubs" / _PYTHON / _STUB


def _libpython() -> Path | None:
    """Left to itself, the loader may take another Python's library and fail in strange ways."""
    folders = [Path(sys.base_prefix, "lib"), Path(sysconfig.get_config_var("LIBDIR") or "/")]
    return next((at / _LIBPYTHON for at in folders if (at / _LIBPYTHON).exists()), None)


def _link_libpython(folder: Path) -> Path:
    """A folder that holds nothing else. Its own may hold a cuDNN that would shadow torch's."""
    folder.mkdir(exist_ok=True)
    (folder / _LIBPYTHON).unlink(missing_ok=True)
    (folder / _LIBPYTHON).symlink_to(str(_libpython()))
    return folder


def _assemble_backends(wheel: Path, backends: Path) -> Path:
    """The wheel keeps a stub for each Python apart, and Triton looks beside the backend."""
    shutil.rmtree(backends / "python", ignore_errors=True)
    shutil.copytree(wheel / "backends" / "python", backends / "python")
    Path(shutil.copy(_wheel_stub(wheel), backends / "python")).chmod(0o755)
    return backends


def _before(variable: str, *folders: Path) -> str:
    return os.pathsep.join(str(part) for part in (*folders, os.environ.get(variable)) if part)
