"""Iterators over a built pipeline."""
