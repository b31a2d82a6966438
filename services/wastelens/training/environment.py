"""What a process that trains must be started with."""

TRAINING_ENVIRONMENT = {
    # glibc otherwise hands each large tensor back to the kernel, and faults it in again next step.
    "MALLOC_MMAP_THRESHOLD_": str(2**31),
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "MALLOC_TOP_PAD_": str(2**27),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    # Spinning OpenMP threads crawl as soon as another program wants a core.
    "OMP_WAIT_POLICY": "PASSIVE",
}
