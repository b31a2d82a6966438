"""Limits and defaults of the contracts, shared by clients and servers."""

MAX_IMAGE_BYTES = 32 * 1024 * 1024
MAX_MESSAGE_BYTES = MAX_IMAGE_BYTES + 1024 * 1024
MAX_BATCH_IMAGES = 64
DEFAULT_SITE = "default"
DEFAULT_WRONG_BIN_RATE = 0.05
TOO_MANY_BYTES = f"image too large: the limit is {MAX_IMAGE_BYTES // 2**20} MB"
