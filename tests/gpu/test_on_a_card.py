"""What the interpreter cannot show: real sizes, real streams and device memory."""

import pytest
import torch

import feedline as fl
from feedline import transforms as T
from feedline._data.descriptors import DESCRIPTOR

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

TRAIN = [T.RandomResizedCrop(224), T.RandomHorizontalFlip(), T.ToTensor()]


def both(source, steps, **options):
    return (
        fl.Loader(source, steps, shuffle=True, framework="torch", **where, **options)
        for where in ({"device": "cuda", "backend": "gpu"}, {})
    )


@pytest.mark.parametrize("steps", [[], TRAIN])
def test_every_photo_with_and_without_marks(photos, steps):
    ours, expected = both(fl.ImageList(photos), steps, batch_size=50, ragged=True)
    for _ in range(2):
        for one, other in zip(ours, expected, strict=True):
            assert torch.equal(one.image.packed.cpu(), other.image.packed)


def test_a_lagging_stream_reads_batches_that_the_host_has_let_go(folder):
    ours, expected = both(fl.ImageFolder(folder), TRAIN, batch_size=2)
    copies = []
    with torch.cuda.stream(torch.cuda.Stream()):
        for images, _ in ours:
            torch.cuda._sleep(50_000_000)
            copies.append(images.clone())
    torch.cuda.synchronize()
    assert torch.equal(torch.cat(copies).cpu(), torch.cat([images for images, _ in expected]))


def test_memory_stays_flat(folder):
    loader, _ = both(fl.ImageFolder(folder), TRAIN, batch_size=4)
    reserved = []
    for _ in range(60):
        assert sum(len(images) for images, _ in loader) == 23
        reserved.append(torch.cuda.memory_reserved())
    assert reserved[-1] <= reserved[19] + (40 << 20)


def test_descriptors_on_alternating_streams():
    batch, streams = fl.TensorBatch(10), [torch.cuda.Stream(), torch.cuda.Stream()]
    for count in range(1, 11):
        batch.pushback(torch.empty(count, 3, device="cuda"))
        with torch.cuda.stream(stream := streams[count % 2]):
            exported = batch.export_data(stream).tensors.cpu().numpy().view(DESCRIPTOR).ravel()
        assert exported["data"].tolist() == [tensor.data_ptr() for tensor in batch]
        assert exported["shape"][:, 0].tolist() == list(range(1, count + 1))
