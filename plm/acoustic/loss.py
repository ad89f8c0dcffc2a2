"""The training loss of a batch of utterances, with their augmentation."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from plm.acoustic.augment import Distortion, stretch
from plm.acoustic.examples import TrainingCut, encoded_frames
from plm.acoustic.joined import JoinedEncoders
from plm.acoustic.network import STRIDE, Network, PackedFrames
from plm.acoustic.options import AcousticOptions

_IMPOSSIBLE = -1e4  # as a log; infinity would make CTC's gradient undefined
_QUIET = 2.0, 5.0  # nats of power below an utterance's mean, between which a frame turns into silence
_NEAR = 6  # feature frames; one this close to a louder one counts as loud, so that consonants are spared


def ctc(
    outputs: Tensor,
    targets: Tensor,
    lengths: Tensor,
    target_lengths: Tensor,
    blank: int,
    costs: Tensor | None,
) -> Tensor:
    """Sum the CTC loss of (frames, utterances, tokens) log-posteriors.

    An alignment also pays the (frames, utterances) `costs` of the frames where it has anything but the blank.
    """
    if costs is None:
        return functional.ctc_loss(outputs, targets, lengths, target_lengths, blank, reduction="sum")
    tokens = torch.arange(outputs.shape[2], device=outputs.device) != blank
    weighted = outputs - costs[:, :, None] * tokens
    totals = weighted.logsumexp(2, keepdim=True)  # torch's gradient holds only for frames that sum to one
    inside = (torch.arange(len(outputs))[:, None] < lengths).to(outputs.device)
    return (
        ctc(weighted - totals, targets, lengths, target_lengths, blank, None)
        - (totals[:, :, 0] * inside).sum()
    )


@dataclass(frozen=True, eq=False)
class CtcLoss:
    """CTC per token; with `consistency`, over two copies that also learn from each other (CR-CTC)."""

    network: Network
    tuned: JoinedEncoders | None  # encoders that learn too
    distortion: Distortion
    blank: int
    allowed: Tensor  # (languages, tokens)
    options: AcousticOptions

    def __call__(self, batch: list[TrainingCut]) -> Tensor:
        packed, copies = self._pack(batch), 2 if self.options.consistency else 1
        device = packed.features.device
        targets = torch.tensor([token for one in batch for token in one.target] * copies, device=device)
        starts = torch.tensor(packed.starts, device=device)
        frames = starts + torch.arange(max(packed.lengths), device=device)[:, None]
        features, encoded = self.distortion(packed.features.repeat(copies, 1)), packed.encoded
        if encoded is not None:  # a masked stretch of time is hidden from both inputs
            heard = features[:: self.network.encoded_stride].any(1).view(copies, -1, 1)
            encoded = (encoded * heard).flatten(0, 1)
        output = self.network(features, packed.mask.repeat(copies, 1), encoded)
        output = output.unflatten(0, (copies, -1))  # (copies, frames, tokens)
        # (copies, longest, utterances, tokens); CTC reads nothing past an utterance's length
        padded = output.index_select(1, frames.flatten() % output.shape[1]).unflatten(1, frames.shape)
        if len(self.allowed) > 1:
            allowed = self.allowed[[one.language for one in batch]]
            padded = padded.masked_fill(~allowed, _IMPOSSIBLE).log_softmax(3)
        lengths = torch.tensor(packed.lengths * copies)
        costs = None
        if self.options.silence_cost:
            costs = self.options.silence_cost * self._silence(packed)[frames % output.shape[1]].repeat(
                1, copies
            )
        target_lengths = torch.tensor([len(one.target) for one in batch] * copies)
        loss = ctc(padded.transpose(0, 1).flatten(1, 2), targets, lengths, target_lengths, self.blank, costs)
        if self.options.consistency:
            divergence = functional.kl_div(output, output.detach().flip(0), reduction="none", log_target=True)
            loss = loss + self.options.consistency * (divergence * packed.mask[::STRIDE]).sum()
        return loss / len(targets)

    def _silence(self, packed: PackedFrames) -> Tensor:
        """Say how surely each output frame lies in a pause, from 0 to 1."""
        levelled = packed.features * self.network.deviation + self.network.mean
        power = levelled.exp().mean(1) * packed.mask[:, 0]  # the utterance's mean is 1
        near = functional.max_pool1d(power[None], 2 * _NEAR + 1, STRIDE, _NEAR)[0]
        return ((-near.log() - _QUIET[0]) / (_QUIET[1] - _QUIET[0])).clamp(0, 1)

    def _pack(self, batch: list[TrainingCut]) -> PackedFrames:
        network, step = self.network, self.network.encoded_stride
        taken = [stretch(len(one.features), self.options.stretch, one.least_frames) for one in batch]
        encoded = [
            network.centred(frames)[own[::step] // step]
            for frames, own in zip(encoded_frames(batch, self.tuned), taken, strict=False)
        ]
        return network.pack([one.features[own] for one, own in zip(batch, taken, strict=True)], encoded)
