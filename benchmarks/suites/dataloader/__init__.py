"""PyTorch code with the usual training recipe, in which only the imports are changed.

folder   torchvision's ImageFolder and Compose
own      a Dataset that opens its files with Image, and has a Compose
unknown  the same Dataset, with Pillow's Image and torchvision's transforms in both contestants
"""

from suites.photos import prepare

__all__ = ["prepare"]

WORKLOADS = ["folder", "own", "unknown"]
CONTESTANTS = ["feedline", "torch"]
UNIT = "image"
