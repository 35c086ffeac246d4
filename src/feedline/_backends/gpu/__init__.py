"""Runs Plans on NVIDIA and AMD cards. Its modules import PyTorch or Triton, so import them late."""
