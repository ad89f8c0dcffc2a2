"""How much the probe tries, which an estimate of a run's time also needs."""

from dataclasses import replace

from plm.acoustic.encoders import encoder_depth
from plm.acoustic.options import AcousticOptions

TRAIN_SECONDS, DEV_SECONDS = 600, 240  # of speech, at most
MOST_LAYERS = 4  # that are chosen, of all the encoders together


def tried_layers(encoder: str, deepest: int) -> list[int]:
    """Space five layers over the upper two thirds of the first `deepest`, or of all for 0."""
    depth = min(deepest or encoder_depth(encoder), encoder_depth(encoder))
    return sorted({-(-depth * sixths // 6) for sixths in range(2, 7)})


def aligning_options(options: AcousticOptions) -> AcousticOptions:
    """Describe the network that places the tokens in time. It need not recognise well."""
    return replace(
        options,
        width=min(options.width, 96),
        fine_blocks=1,
        coarse_blocks=1,
        front_channels=0,
        conformer=False,
        hours=min(options.hours, 1.3),
        max_epochs=min(options.max_epochs, 20),
        batch_seconds=min(options.batch_seconds, 15),
        learning_rate=0.01,
        dropout=0.1,
        time_masking=0.0,
        consistency=0.0,
        average=1,
        patience=0,
        encoder_rate=0.0,
    )
