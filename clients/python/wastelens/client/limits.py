"""Limits and defaults of the contracts, shared by clients and servers."""

MAX_IMAGE_BYTES = 32 * 1024 * 1024
MAX_MESSAGE_BYTES = MAX_IMAGE_BYTES + 1024 * 1024
MAX_BATCH_IMAGES = 64
CHUNK_BYTES = 1024 * 1024
# For calls that move a whole model.
LONG_TIMEOUT_SECONDS = 600.0
# For calls that go through a whole data set.
DATASET_TIMEOUT_SECONDS = 86_400.0
DEFAULT_SITE = "default"
DEFAULT_WRONG_BIN_RATE = 0.05
# Every error about the picture itself starts with one of these.
NOT_AN_IMAGE = "not an image"
TOO_LARGE = "image too large"
TOO_MANY_BYTES = f"{TOO_LARGE}: the limit is {MAX_IMAGE_BYTES // 2**20} MB"
