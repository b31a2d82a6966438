"""What a process that trains must have."""

from importlib.util import find_spec

_TRAIN_EXTRA = ("torch", "timm", "onnx", "safetensors", "torchmetrics")
INSTALL_ADVICE = "in the checkout, run pip install '.[train]'"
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
