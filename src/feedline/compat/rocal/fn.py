"""rocAL's operators. Each call adds to the pipeline that was last entered with `with`."""

from feedline.compat.rocal import decoders, random, readers
from feedline.compat.rocal._absent import absent
from feedline.compat.rocal._operators.arrays import (
    copy,
    log1p,
    normalize,
    slice,
    tensor_add_tensor_float,
    tensor_mul_scalar_float,
    transpose,
)
from feedline.compat.rocal._operators.audio import (
    mel_filter_bank,
    nonsilent_region,
    preemphasis_filter,
    resample,
    spectrogram,
    to_decibels,
)
from feedline.compat.rocal._operators.colors import (
    blur,
    brightness,
    brightness_fixed,
    color_temp,
    color_twist,
    contrast,
    exposure,
    gamma_correction,
    hue,
    saturation,
)
from feedline.compat.rocal._operators.effects import (
    blend,
    fog,
    jitter,
    pixelate,
    rain,
    snow,
    snp_noise,
    vignette,
)
from feedline.compat.rocal._operators.geometry import (
    center_crop,
    crop,
    crop_mirror_normalize,
    flip,
    random_crop,
    resize,
    resize_crop,
    resize_crop_fixed,
    resize_crop_mirror,
    resize_mirror_normalize,
    roi_resize,
)
from feedline.compat.rocal._operators.labels import (
    box_encoder,
    box_iou_matcher,
    one_hot,
    random_bbox_crop,
    ssd_random_crop,
)
from feedline.compat.rocal._operators.sources import external_source
from feedline.compat.rocal._operators.warps import fish_eye, lens_correction, rotate, warp_affine
from feedline.compat.rocal.random import uniform

__all__ = [
    "blend",
    "blur",
    "box_encoder",
    "box_iou_matcher",
    "brightness",
    "brightness_fixed",
    "center_crop",
    "centre_crop",
    "color_temp",
    "color_twist",
    "contrast",
    "copy",
    "crop",
    "crop_mirror_normalize",
    "decoders",
    "exposure",
    "external_source",
    "fish_eye",
    "flip",
    "fog",
    "gamma_correction",
    "hue",
    "jitter",
    "lens_correction",
    "log1p",
    "mel_filter_bank",
    "nonsilent_region",
    "nop",
    "normalize",
    "one_hot",
    "pixelate",
    "preemphasis_filter",
    "rain",
    "random",
    "random_bbox_crop",
    "random_crop",
    "readers",
    "resample",
    "resize",
    "resize_crop",
    "resize_crop_fixed",
    "resize_crop_mirror",
    "resize_mirror_normalize",
    "roi_resize",
    "rotate",
    "saturation",
    "slice",
    "snow",
    "snp_noise",
    "spectrogram",
    "ssd_random_crop",
    "tensor_add_tensor_float",
    "tensor_mul_scalar_float",
    "to_decibels",
    "transpose",
    "uniform",
    "vignette",
    "warp_affine",
]

centre_crop = center_crop
nop = copy

python_function = absent("fn.python_function", "give the function to fl.Loader as a transform")
