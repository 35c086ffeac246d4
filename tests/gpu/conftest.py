"""These tests use a card if there is one, and Triton's interpreter otherwise."""

import dataclasses

import pytest
import torch
from triton.runtime.interpreter import interpreter_builder


@pytest.fixture(autouse=True)
def card_or_interpreter(monkeypatch):
    if torch.cuda.is_available():
        return
    monkeypatch.setenv("FEEDLINE_GPU_EMULATE", "1")
    # Half the interpreter's time goes into looking for overflows, which it then does not report.
    options = dataclasses.replace(interpreter_builder.options, sanitize_overflow=False)
    monkeypatch.setattr(interpreter_builder, "options", options)
