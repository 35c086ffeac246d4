"""Runs Plans."""
