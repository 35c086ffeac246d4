"""What each rank does under torchrun. One launch does several things, since launches are slow."""

import itertools
import json
import os
import signal
import sys
from pathlib import Path

import torch
import torch.distributed as dist
import torch_ddp
from torch.optim.optimizer import register_optimizer_step_post_hook

import feedline as fl
from feedline._loader.passes import Pass


def save(out, name, value):
    (out / f"{name}{dist.get_rank()}.json").write_text(json.dumps(value))


def spoil(paths):
    for number, path in enumerate(map(Path, paths)):
        if number % 3:
            os.truncate(path, path.stat().st_size // 2 if number % 3 == 1 else 0)
        else:
            path.unlink()


def survive_bad_files(out):
    source = fl.ImageFolder(out / "doomed")
    loader = fl.Loader(source, torch_ddp.TRAINING, batch_size=8, shuffle=True, on_error="skip")
    epochs = [[], []]
    for steps in epochs:
        for batch in loader:
            if not epochs[0] and dist.get_rank() == 0:
                spoil(source.keys[::20])
            rows = torch.tensor(len(batch.image))
            dist.all_reduce(rows)  # a rank that fell out of step would wait here for ever
            assert rows == 2 * len(batch.image)
            steps.append(batch.indices[: len(batch.image) - batch.pad].tolist())
    errors = [error.path for error in loader.errors]
    save(out, "bad", {"epochs": epochs, "errors": errors, "threads": loader._threads})


def until_killed(source, out):
    survive_bad_files(out)
    torch_ddp.train(source, out / "whole.pt")
    steps = itertools.count(1)
    register_optimizer_step_post_hook(
        lambda *_: next(steps) == 10 and os.kill(os.getpid(), signal.SIGKILL)
    )
    torch_ddp.train(source, out / "killed.pt")


def resume_and_note_samples(source, out):
    seen, deliver = [], Pass.__next__

    def noting(batches):
        batch = deliver(batches)
        seen.extend(batch.indices[: len(batch.indices) - batch.pad].tolist())
        return batch

    Pass.__next__ = noting
    torch_ddp.train(source, out / "resumed.pt")
    save(out, "seen", seen)


if __name__ == "__main__":
    dist.init_process_group("gloo")
    globals()[sys.argv[1]](fl.ImageFolder(sys.argv[2]), Path(sys.argv[3]))
    dist.destroy_process_group()
