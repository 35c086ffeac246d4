"""Gathers a loader's rows with Accelerate, and notes at which batches it would step."""

import json
import sys
from pathlib import Path

import torch
from accelerate import Accelerator

import feedline as fl

accelerator, report = Accelerator(cpu=True, gradient_accumulation_steps=4), {}
for last_batch in ("partial", "fill"):
    source = fl.TensorDataset(torch.arange(13))
    options = {"shard": True, "framework": "torch", "last_batch": last_batch}
    rows, steps = [], []
    for (data,) in accelerator.prepare(fl.Loader(source, batch_size=3, **options)):
        with accelerator.accumulate():
            steps.append(accelerator.sync_gradients)
        rows += accelerator.gather_for_metrics(data).tolist()
    report[last_batch] = [sorted(rows), steps]
if accelerator.is_main_process:
    Path(sys.argv[1]).write_text(json.dumps(report))
accelerator.end_training()
