"""Checks that a trained model sees the same in feedline's evaluation images as in torchvision's.

usage: python benchmarks/top1.py FOLDER_OF_CLASS_FOLDERS

It needs timm, and downloads the model from Hugging Face.
"""

import argparse
import sys

import timm
import torch
from PIL import Image, ImageOps
from torchvision.transforms import v2

import feedline as fl
from feedline import transforms as T

LEAST_AGREEMENT = 0.99


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", help="a folder of class folders")
    parser.add_argument("--model", default="resnet18.a1_in1k")
    options = parser.parse_args()

    model = timm.create_model(options.model, pretrained=True).eval()
    config = timm.data.resolve_model_data_config(model)
    side, mean, std = config["input_size"][-1], config["mean"], config["std"]
    resized, mode = int(side / config["crop_pct"]), v2.InterpolationMode(config["interpolation"])
    ours = [T.Resize(resized, mode), T.CenterCrop(side), T.Normalize(mean, std)]
    to_floats = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(mean, std)]
    theirs = v2.Compose([v2.Resize(resized, mode), v2.CenterCrop(side), *to_floats])

    def reference(path: str) -> torch.Tensor:
        with Image.open(path) as image:
            return theirs(ImageOps.exif_transpose(image).convert("RGB"))

    source = fl.ImageFolder(options.photos)
    same, largest = 0, 0.0
    with torch.inference_mode():
        for batch in fl.Loader(source, ours, batch_size=20, framework="torch"):
            expected = torch.stack([reference(source.keys[index]) for index in batch.indices])
            same += int((model(batch.image).argmax(1) == model(expected).argmax(1)).sum())
            largest = max(largest, float((batch.image - expected).abs().max()))
    print(f"the same top-1 on {same} of {len(source)} images; inputs differ by up to {largest:.1e}")
    sys.exit(same < LEAST_AGREEMENT * len(source))


if __name__ == "__main__":
    main()
