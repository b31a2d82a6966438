"""The GANs. Training them needs torch; sampling does not."""
