"""Build `universal` and `english`. It needs the `builders` extra, and Debian's espeak-ng."""

import argparse
from collections import Counter

import torch

from builders.aligners.assembling import assemble
from builders.aligners.batches import Batches
from builders.aligners.network import Network, train
from builders.aligners.speech import SILENCE, gather_speech
from structlat import registry
from structlat.speech.acoustic.phone_sets import as_ipa
from structlat.text import english

_FEWEST_TOKENS = 100  # of a phone, for `universal` to keep it


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=8000, help="of the network's training")
    steps = parser.parse_args().steps
    torch.manual_seed(0)
    sources = list(gather_speech())
    counts = Counter(p for source in sources for timed in source.utterances for p in timed.phones)
    del counts[SILENCE]
    phones = [SILENCE, *(phone for phone, _ in counts.most_common())]
    network, batches = Network(phones), Batches(sources, phones)
    train(network, batches, steps)

    names = {phone: phone for phone in phones if counts[phone] >= _FEWEST_TOKENS}
    assemble(network.export(), phones, names, sources, None).save(
        registry.READY_MODELS["universal"]
    )

    names = dict(zip(map(str, as_ipa(english.PHONES)), english.PHONES, strict=True))
    in_english = [source for source in sources if source.is_english]
    assemble(network.export(), phones, names, in_english, "en").save(
        registry.READY_MODELS["english"]
    )


if __name__ == "__main__":
    main()
