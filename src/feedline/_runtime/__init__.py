"""Threads, memory and file reads."""
