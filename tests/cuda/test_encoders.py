import pytest
import torch

from plm.acoustic.encoders import open_encoder
from tests.acoustic.encoders.tiny import OWN, WAVEFORM, distance, forward, save_tiny, speech
from tests.skips import excuse

ROUNDING = 0.06  # of bfloat16


@pytest.fixture(params=OWN + WAVEFORM)
def folder(request, tmp_path):
    if not torch.cuda.is_available():
        excuse("needs a GPU")
    save_tiny(request.param, tmp_path / "model")
    return tmp_path / "model"


def test_frozen_frames_stay_on_the_gpu_and_match_the_cpus(folder):
    utterances = [speech(frames, frames) for frames in (131, 1, 1700, 77, 1499)]
    expected = forward(open_encoder(folder, [1, 3], trainable=True).cpu(), utterances)
    encoder = open_encoder(folder, [1, 3])
    for found in (list(encoder.frozen(utterances)), [next(encoder.frozen([one])) for one in utterances]):
        assert all(frames.is_cuda for frames in found)
        assert max(map(distance, found, expected)) < ROUNDING


@pytest.mark.parametrize("lengths", [(131, 30, 77), (53,)])
def test_gradients_match_the_cpus(folder, lengths):
    utterances, gradients = [speech(frames, frames) for frames in lengths], []
    for device in ("cpu", "cuda"):
        encoder = open_encoder(folder, trainable=True).to(device)
        with torch.autocast("cuda", torch.bfloat16, enabled=device == "cuda"):
            frames = torch.cat(forward(encoder, utterances))
        (frames * torch.arange(encoder.size, device=device).sin()).sum().backward()
        gradients.append(torch.cat([p.grad.flatten().cpu() for p in encoder.parameters() if p.requires_grad]))
    assert torch.cosine_similarity(*gradients, dim=0) > 0.99


def test_a_batchs_products_do_not_grow_in_number(folder):
    encoder, counts = open_encoder(folder, trainable=True), []
    for size in (2, 16):
        frames = [20 + 9 * at for at in range(size)]
        prepared = [encoder.prepare(*speech(count)) for count in frames]
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            encoder(prepared, frames)
        counts.append(sum(event.name == "aten::linear" for event in profile.events()))
    assert 0 < counts[0] == counts[1]


def test_a_copy_saved_from_the_gpu_is_the_same_encoder(folder, tmp_path):
    encoder = open_encoder(folder, [2])
    encoder.save(tmp_path / "copy")
    copy = open_encoder(tmp_path / "copy")
    assert copy.identity == encoder.identity
    assert distance(next(copy.frozen([speech(40)])), next(encoder.frozen([speech(40)]))) < 0.01
