"""What to make of each sample. Names, arguments and defaults are torchvision's."""

from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline.transforms._audio import AudioCrop, DecodeAudio, RandomGain, RandomNoise
from feedline.transforms._augmix import AugMix
from feedline.transforms._base import Compose, Decode, Transform
from feedline.transforms._branches import RandomApply, RandomChoice, RandomOrder
from feedline.transforms._cache import Cache
from feedline.transforms._clips import Clip, SpreadFrames
from feedline.transforms._color import (
    RGB,
    GaussianBlur,
    Grayscale,
    RandomAdjustSharpness,
    RandomAutocontrast,
    RandomEqualize,
    RandomGrayscale,
    RandomInvert,
    RandomPosterize,
    RandomSolarize,
)
from feedline.transforms._crop import CenterCrop, RandomCrop, RandomResizedCrop, RandomSizeCrop
from feedline.transforms._degrading import JPEG, GaussianNoise
from feedline.transforms._detection import (
    ClampBoundingBoxes,
    ConvertBoundingBoxFormat,
    RandomIoUCrop,
    SanitizeBoundingBoxes,
)
from feedline.transforms._elastic import ElasticTransform
from feedline.transforms._erase import RandomErasing
from feedline.transforms._flip import RandomHorizontalFlip, RandomVerticalFlip
from feedline.transforms._groups import ResizeToGroup
from feedline.transforms._interpolation import InterpolationMode
from feedline.transforms._jitter import (
    ColorJitter,
    Lighting,
    RandomChannelPermutation,
    RandomHSV,
    RandomPhotometricDistort,
)
from feedline.transforms._mixing import CutMix, MixUp
from feedline.transforms._mosaic import Mosaic
from feedline.transforms._overlays import CopyPaste, MixUpObjects
from feedline.transforms._pad import Letterbox, Pad, RandomZoomOut
from feedline.transforms._policies import (
    AutoAugment,
    AutoAugmentPolicy,
    RandAugment,
    TrivialAugmentWide,
)
from feedline.transforms._resize import RandomResize, RandomShortestSize, Resize, ScaleJitter
from feedline.transforms._spectrograms import LogMel, SpecAugment
from feedline.transforms._structure import ByEpoch, Identity, Map, On, Views
from feedline.transforms._tracking import (
    TrackGeometry,
    boxes_to_original,
    masks_to_original,
    points_to_original,
)
from feedline.transforms._values import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    Normalize,
    ToDtype,
    ToImage,
    ToTensor,
)
from feedline.transforms._warp import RandomAffine, RandomPerspective, RandomRotation

__all__ = [
    "IMAGENET_MEAN",
    "IMAGENET_STD",
    "JPEG",
    "RGB",
    "AudioCrop",
    "AugMix",
    "AutoAugment",
    "AutoAugmentPolicy",
    "BatchRNG",
    "ByEpoch",
    "Cache",
    "CenterCrop",
    "ClampBoundingBoxes",
    "Clip",
    "ColorJitter",
    "Compose",
    "ConvertBoundingBoxFormat",
    "CopyPaste",
    "CutMix",
    "Decode",
    "DecodeAudio",
    "ElasticTransform",
    "GaussianBlur",
    "GaussianNoise",
    "Grayscale",
    "Identity",
    "InterpolationMode",
    "Letterbox",
    "Lighting",
    "LogMel",
    "Map",
    "MixUp",
    "MixUpObjects",
    "Mosaic",
    "Normalize",
    "On",
    "Pad",
    "Plan",
    "RandAugment",
    "RandomAdjustSharpness",
    "RandomAffine",
    "RandomApply",
    "RandomAutocontrast",
    "RandomChannelPermutation",
    "RandomChoice",
    "RandomCrop",
    "RandomEqualize",
    "RandomErasing",
    "RandomGain",
    "RandomGrayscale",
    "RandomHSV",
    "RandomHorizontalFlip",
    "RandomInvert",
    "RandomIoUCrop",
    "RandomNoise",
    "RandomOrder",
    "RandomPerspective",
    "RandomPhotometricDistort",
    "RandomPosterize",
    "RandomResize",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomShortestSize",
    "RandomSizeCrop",
    "RandomSolarize",
    "RandomVerticalFlip",
    "RandomZoomOut",
    "Resize",
    "ResizeToGroup",
    "SanitizeBoundingBoxes",
    "ScaleJitter",
    "SpecAugment",
    "SpreadFrames",
    "ToDtype",
    "ToImage",
    "ToTensor",
    "TrackGeometry",
    "Transform",
    "TrivialAugmentWide",
    "Views",
    "boxes_to_original",
    "masks_to_original",
    "points_to_original",
]
