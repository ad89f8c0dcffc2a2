"""Augmentation of features during training. It draws on torch's and Python's seeded generators."""

import random

import numpy as np
import torch
from lhotse.dataset import SpecAugment
from torch import Tensor
from torch.nn import functional

from plm.acoustic.options import AcousticOptions

_WINDOW_FRAMES = 512  # each stretch of a packed batch of this length gets its own warp and masks
_MASK_FRAMES = 20  # the longest time mask: two or three phones
_BANK = 1024


def stretch(length: int, amount: float, least_frames: int) -> np.ndarray:
    """The frames to take, some dropped or repeated, to change the tempo but leave room for the transcript."""
    frames = max(least_frames, round(length * random.uniform(1 - amount, 1 + amount)))
    return ((np.arange(frames) + random.random()) * (length / frames)).astype(int)


class Distortion:
    """Warps the frequency axis of standardised (frames, bins) features, then masks them.

    Lhotse's SpecAugment works through a batch one item at a time, which takes longer than a GPU's whole
    step. So it draws a bank of masks once, and each window takes one at a random shift in time.
    """

    def __init__(self, bins: int, options: AcousticOptions, device: torch.device) -> None:
        self.warp = options.warp
        spec_augment = SpecAugment(
            time_warp_factor=None,
            num_feature_masks=2,
            features_mask_size=max(1, round(options.frequency_masking * bins)),
            num_frame_masks=max(1, round(options.time_masking * _WINDOW_FRAMES / _MASK_FRAMES)),
            frames_mask_size=_MASK_FRAMES,
            max_frames_mask_fraction=max(options.time_masking, 1 / _WINDOW_FRAMES),
            p=0.9,
        )
        probe = torch.zeros(1, _WINDOW_FRAMES, bins)
        probe[0, 0, 0] = 1  # what is masked becomes the mean, which then differs from every value
        self.masks = torch.cat([spec_augment(probe) == probe for _ in range(_BANK)]).to(device)

    def __call__(self, features: Tensor) -> Tensor:
        frames, bins = features.shape
        windows = functional.pad(features, (0, 0, 0, -frames % _WINDOW_FRAMES)).view(-1, _WINDOW_FRAMES, bins)
        if self.warp:
            with torch.autocast(features.device.type, enabled=False):
                windows = windows @ _warps(len(windows), bins, self.warp, features.device)
        masks = self.masks[torch.randint(_BANK, (len(windows),), device=features.device)]
        return (windows * masks.roll(random.randrange(_WINDOW_FRAMES), dims=1)).view(-1, bins)[:frames]


def _warps(count: int, bins: int, amount: float, device: torch.device) -> Tensor:
    """(count, bins, bins) interpolation matrices, each as for a longer or shorter vocal tract."""
    index = torch.arange(bins, device=device)
    position = index / (bins - 1)
    low, high = amount * (2 * torch.rand(2, count, 1, device=device) - 1)
    shift = (low + (high - low) * position) * position.sqrt()  # the mel scale is linear at its low end
    source = (position + shift).clamp(0, 1) * (bins - 1)
    return (1 - (source[:, None, :] - index[:, None]).abs()).clamp_min(0)
