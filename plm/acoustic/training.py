"""Training a phone CTC model, from manifests to its folder."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch
from lhotse import MonoCut

from plm.acoustic.anonymous import anonymous_record
from plm.acoustic.encoders import SAMPLE_RATE, open_encoder
from plm.acoustic.examples import TrainingCut, make_examples, with_inputs, with_stored_frames
from plm.acoustic.features import read_cuts
from plm.acoustic.fitting import fit, new_network
from plm.acoustic.joined import JoinedEncoders
from plm.acoustic.model import DESCRIPTION, FORMAT, AcousticModel, load_acoustic_model, save_model
from plm.acoustic.network import Network
from plm.acoustic.options import AcousticOptions
from plm.acoustic.probe import choose_layers
from plm.acoustic.retokening import with_tokens
from plm.errors import InputError
from plm.files.edits import discard_checkpoint
from plm.files.guard import claim_folder
from plm.lexicon.entries import Lexicon
from plm.lexicon.lang_dir import phones_of
from plm.text.tokens import Tokens
from plm.training.distributed import on_main
from plm.training.loop import Epoch

Speech = tuple[str | Path, Lexicon]  # a manifest from `compute_features`, and its words' pronunciations


def train_acoustic_model(
    train_cuts: str | Path,
    dev_cuts: str | Path,
    lexicon: Lexicon,
    tokens: Tokens,
    out_dir: str | Path,
    options: AcousticOptions,
    *,
    pooled: Sequence[Speech] = (),
    more: Sequence[Speech] = (),
    start: str | Path | None = None,
    afresh: bool = False,
    store: str | Path | None = None,
) -> list[Epoch]:
    """Train on manifests from `compute_features`, write the model folder, and return the training curves.

    `more` is further speech of the language, and `pooled` that of others. A phone that they share with
    `tokens` is one output. Training goes on from the model in the folder `start`, or with `afresh` takes
    only its encoders. The folder `store` keeps frozen encoders' frames for later runs. Until the model is
    written, `<out_dir>.checkpoint` beside it lets a killed run resume, and `<out_dir>.frames` is the store.
    """
    claim_folder(out_dir, marker=DESCRIPTION)
    cuts, features = read_cuts(train_cuts)
    frames = Path(store or f"{Path(out_dir).resolve()}.frames")

    def read_alike(path: str | Path) -> list[MonoCut]:
        found, kind = read_cuts(path)
        if kind != features:
            raise InputError(f"{path}: its features differ from those of {train_cuts}; compute both alike")
        return found

    if (options.encoder or options.encoders) and features.sample_rate != SAMPLE_RATE:
        raise InputError(f"{train_cuts}: a pretrained encoder needs features with sample_rate {SAMPLE_RATE}")
    dev, dev_skipped = make_examples(read_alike(dev_cuts), lexicon, tokens, str(dev_cuts))
    own, skipped = make_examples(cuts, lexicon, tokens, str(train_cuts))
    inventories = [set(tokens.units), *(phones_of(other) for _, other in pooled)]
    shared = replace(
        tokens, symbols=(*tokens.symbols, *sorted(set().union(*inventories) - set(tokens.symbols)))
    )
    allowed = [[s in phones or s not in shared.units for s in shared.symbols] for phones in inventories]
    examples, made = [*own], {(train_cuts, id(lexicon)): own}  # speech may be listed many times over
    for language, (path, words) in (*((0, speech) for speech in more), *enumerate(pooled, 1)):
        if (path, id(words)) not in made:
            made[path, id(words)] = make_examples(read_alike(path), words, shared, str(path))[0]
        examples += [replace(one, language=language) for one in made[path, id(words)]]

    base = load_acoustic_model(start, trainable=bool(options.encoder_rate)) if start else None
    if base and (base.features, base.network.options) != (features, options.network):
        raise InputError(f"{start}: has other features or sizes than this run; train from the start")
    encoders, names = _encoders(own, dev, tokens, options, frames) if not base else (base.encoders, [])
    tuned = encoders if options.encoder_rate else None
    if encoders:
        heard = [*dev, *examples]
        heard = with_inputs(heard, encoders) if tuned else with_stored_frames(heard, encoders, frames)
        dev, examples = heard[: len(dev)], heard[len(dev) :]
    size, coarse = (encoders.size, encoders.coarse) if encoders else (0, False)
    options = options.eased(sum(example.cut.duration for example in examples))
    network = new_network(examples, len(shared), options, size, coarse, tuned)
    if base and not afresh:
        _take_weights(network, with_tokens(base, tokens).network)

    checkpoint = Path(f"{Path(out_dir).resolve()}.checkpoint")
    history = fit(
        network, examples, dev, tokens, options, tuned=tuned, allowed=allowed, checkpoint=checkpoint
    )
    network.keep_tokens(len(tokens))
    record = anonymous_record(
        {
            "options": asdict(options),
            "encoders": FORMAT.read(Path(start, DESCRIPTION))["training"].get("encoders", [])
            if start
            else names,
            "skipped": {"train": skipped, "dev": dev_skipped},
            "history": [asdict(epoch) for epoch in history],
        }
    )
    on_main(lambda: save_model(out_dir, AcousticModel(network, tokens, features, encoders), record))
    on_main(lambda: discard_checkpoint(checkpoint))
    if not store:
        on_main(lambda: shutil.rmtree(frames, ignore_errors=True))
    return history


def _encoders(
    train: Sequence[TrainingCut],
    dev: Sequence[TrainingCut],
    tokens: Tokens,
    options: AcousticOptions,
    store: Path,
) -> tuple[JoinedEncoders | None, list[str]]:
    """Open the encoder that the options name, or those that the probe chooses, and give their names."""
    if probed := bool(options.encoders):
        chosen = choose_layers(train, dev, tokens, options, store)
    elif options.encoder:
        chosen = {options.encoder: [options.encoder_layers] if options.encoder_layers else []}
    else:
        return None, []
    trainable = bool(options.encoder_rate)
    opened = [open_encoder(*choice, full_windows=probed, trainable=trainable) for choice in chosen.items()]
    return JoinedEncoders(opened, coarse=probed), list(chosen)


@torch.no_grad()
def _take_weights(network: Network, base: Network) -> None:
    """The outputs of pooled languages' phones are not saved, so they start anew."""
    own = network.state_dict()
    for name, values in base.state_dict().items():
        (own[name][: len(values)] if values.dim() else own[name]).copy_(values)
