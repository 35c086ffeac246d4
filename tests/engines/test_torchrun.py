import json
import shutil
from pathlib import Path

import pytest
import torch

import feedline as fl
from feedline import transforms as T
from feedline._runtime.cores import usable_cores
from support.engines import EXAMPLES, torchrun
from support.images import write_folder
from support.rows import interleaved, real_rows

JOB = Path(__file__).with_name("torchrun_job.py")


def reports(out, name, ranks):
    return [json.loads((out / f"{name}{rank}.json").read_text()) for rank in range(ranks)]


@pytest.fixture(scope="module")
def out(folder, tmp_path_factory):
    """What a job of two ranks has left, which was killed in the fourth step of its second epoch."""
    out = tmp_path_factory.mktemp("job")
    keys = fl.ImageFolder(write_folder(out / "doomed", 120)).keys
    (out / "keys.json").write_text(json.dumps(keys))
    result = torchrun(2, JOB, "until_killed", folder, out)
    assert "SIGKILL" in result.stderr, result.stderr
    state = torch.load(out / "killed.pt")["loader"]
    assert (state["epoch"], state["position"]) == (1, 12)
    return out


def test_a_killed_job_resumes_to_the_same_weights(folder, out, tmp_path):
    checkpoint = shutil.copy(out / "killed.pt", tmp_path)
    result = torchrun(2, EXAMPLES / "torch_ddp.py", folder, checkpoint)
    assert result.returncode == 0, result.stderr
    whole = torch.load(out / "whole.pt")["model"]
    assert not torch.equal(torch.load(out / "killed.pt")["model"]["1.bias"], whole["1.bias"])
    torch.testing.assert_close(torch.load(checkpoint)["model"], whole, rtol=0, atol=0)

    recipe = [T.Resize((16, 16)), T.Normalize(0.5, 0.25)]
    images, labels = fl.Loader(
        fl.ImageFolder(folder), recipe, batch_size=23, framework="torch"
    ).peek()
    scores = images.flatten(1) @ whole["1.weight"].T + whole["1.bias"]
    assert result.stdout == f"{(scores.argmax(1) == labels).sum()} of 23 right\n"


def test_resumed_on_three_ranks_it_sees_exactly_what_was_left(folder, out, tmp_path):
    shutil.copy(out / "killed.pt", tmp_path / "resumed.pt")
    result = torchrun(3, JOB, "resume_and_note_samples", folder, tmp_path)
    assert result.returncode == 0, result.stderr
    single = fl.Loader(fl.ImageFolder(folder), batch_size=1, shuffle=True)
    single.set_epoch(1)
    assert interleaved(reports(tmp_path, "seen", 3)) == real_rows(single)[12:]


def test_two_ranks_survive_files_that_go_bad_mid_run(out):
    keys, ranks = json.loads((out / "keys.json").read_text()), reports(out, "bad", 2)
    assert [len(steps) for rank in ranks for steps in rank["epochs"]] == [8] * 4
    assert {path for rank in ranks for path in rank["errors"]} == set(keys[::20])
    for epoch in (0, 1):
        seen = sorted(index for rank in ranks for step in rank["epochs"][epoch] for index in step)
        good = [index for index in seen if index % 20] if epoch == 0 else seen
        assert good == [index for index in range(120) if index % 20]


def test_ranks_share_the_cores(out):
    assert [rank["threads"] for rank in reports(out, "bad", 2)] == [max(usable_cores() // 2, 1)] * 2
