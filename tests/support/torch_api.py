import numpy as np
import PIL.Image
import torch
from torchvision import transforms as v1

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def evaluation(t=v1, side=24):
    return t.Compose(
        [t.Resize(side + 5), t.CenterCrop(side), v1.ToTensor(), t.Normalize(MEAN, STD)]
    )


def training(t=v1, side=24):
    steps = [t.RandomResizedCrop(side), t.RandomHorizontalFlip()]
    return t.Compose([*steps, v1.ToTensor(), t.Normalize(MEAN, STD)])


def assert_same(ours, theirs):
    """In structure, types and values."""
    assert type(ours) is type(theirs)
    if isinstance(ours, dict):
        assert list(ours) == list(theirs)
        assert_same(list(ours.values()), list(theirs.values()))
    elif isinstance(ours, list | tuple):
        for own, other in zip(ours, theirs, strict=True):
            assert_same(own, other)
    elif isinstance(ours, torch.Tensor):
        torch.testing.assert_close(ours, theirs, atol=1e-5 * ours.is_floating_point(), rtol=0)
    elif isinstance(ours, PIL.Image.Image | np.ndarray):
        np.testing.assert_array_equal(ours, theirs)
    else:
        assert ours == theirs


def way_of(loader):
    said = loader.explain().splitlines()[0]
    words = {"this process": "threads", "a batch": "batches", "lazy": "lazy", "own": "pytorch"}
    return next(way for part, way in words.items() if part in said)


class Own(torch.utils.data.Dataset):
    """As users write it, with the `open` of either Image."""

    def __init__(self, root, open, transform):
        self.paths, self.open, self.transform = sorted(root.glob("*/*")), open, transform

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        with self.open(self.paths[index]) as image:
            return {"image": self.transform(image.convert("RGB")), "name": self.paths[index].name}
