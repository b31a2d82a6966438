"""What a process that trains must have."""

import os
from collections.abc import Callable
from importlib.util import find_spec

_TRAIN_EXTRA = ("torch", "timm", "onnx", "safetensors", "torchmetrics")
TRAINING_ENVIRONMENT = {
    # glibc otherwise hands each large tensor back to the kernel, and faults it in again next step.
    "MALLOC_MMAP_THRESHOLD_": str(2**31),
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "MALLOC_TOP_PAD_": str(2**27),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    # Spinning OpenMP threads crawl as soon as another program wants a core.
    "OMP_WAIT_POLICY": "PASSIVE",
}


def missing_libraries() -> list[str]:
    return [name for name in _TRAIN_EXTRA if find_spec(name) is None]


def require_train_extra(work: str, error: Callable[[str], Exception]) -> None:
    if missing := missing_libraries():
        raise error(f"{work} needs {missing[0]}: in the checkout, run pip install '.[train]'")


def train_in_this_process() -> None:
    """Before torch loads. The allocator's settings are read too early for this."""
    os.environ.setdefault("OMP_WAIT_POLICY", TRAINING_ENVIRONMENT["OMP_WAIT_POLICY"])
