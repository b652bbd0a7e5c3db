"""TIMIT (Garofolo et al., 1993): NLTK's sample, and the full corpus for those with an LDC licence.

The sample has 16 speakers and is for non-commercial use. The two `sa` sentences are left out
everywhere. In the full corpus, test is the 24-speaker core set, and dev is every other speaker
under TEST, which is a superset of the usual 50.
"""

from dataclasses import replace
from pathlib import Path

import structlat
from corpora import MissingCorpus, nltk_corpora

Splits = dict[str, list[structlat.Recording]]

SAMPLE_TEST = ("fvmh0", "madc0", "ftlg0", "madd0")
SAMPLE_DEV = ("marc0", "fapb0")
CORE_TEST = (
    *("mdab0", "mwbt0", "felc0", "mtas1", "mwew0", "fpas0", "mjmp0", "mlnt0"),
    *("fpkt0", "mlll0", "mtls0", "fjlm0", "mbpm0", "mklt0", "fnlp0", "mcmj0"),
    *("mjdh0", "fmgd0", "mgrt0", "mnjm0", "fdhc0", "mjln0", "mpam0", "fmld0"),
)


def _read(folder: Path, words: bool = False) -> list[structlat.Recording]:
    return [
        replace(recording, speaker=Path(recording.name).parent.name.lower()[-5:])
        for recording in structlat.read_recordings(folder, words=words, on_error=print)
        if not Path(recording.name).name.lower().startswith("sa")
    ]


def sample() -> Splits:
    """With all 61 phone labels."""
    recordings = _read(nltk_corpora.folder("timit"))
    return {
        "train": [r for r in recordings if r.speaker not in SAMPLE_TEST + SAMPLE_DEV],
        "dev": [r for r in recordings if r.speaker in SAMPLE_DEV],
        "test": [r for r in recordings if r.speaker in SAMPLE_TEST],
    }


def sample_words() -> list[structlat.Recording]:
    """All 128 recordings, with their words and the marked times of those."""
    return _read(nltk_corpora.folder("timit"), words=True)


def full(root: Path) -> Splits:
    """`root` holds TRAIN and TEST, in either case."""
    folders = {path.name.lower(): path for path in root.glob("*")}
    if not {"train", "test"} <= set(folders):
        raise MissingCorpus(f"{root} has no TRAIN and TEST. TIMIT is LDC93S1, from the LDC.")
    held = _read(folders["test"])
    return {
        "train": _read(folders["train"]),
        "dev": [r for r in held if r.speaker not in CORE_TEST],
        "test": [r for r in held if r.speaker in CORE_TEST],
    }


def speaker_folds(splits: Splits) -> list[Splits]:
    """Four ways to split all the speakers, so that each is tested once. An eighth are dev."""
    recordings = [recording for split in splits.values() for recording in split]
    speakers, folds = sorted({str(recording.speaker) for recording in recordings}), []
    for fold in range(4):
        test, dev = speakers[fold::4], speakers[(fold + 1) % 4 :: 8]
        chosen = {"train": set(speakers) - {*test, *dev}, "dev": set(dev), "test": set(test)}
        folds.append({k: [r for r in recordings if r.speaker in v] for k, v in chosen.items()})
    return folds


def with_48_phones(splits: Splits) -> Splits:
    return {split: _fold_to_48(recordings) for split, recordings in splits.items()}


def _fold_to_48(recordings: list[structlat.Recording]) -> list[structlat.Recording]:
    """Lee and Hon's training set of phones. The time of a glottal stop goes to the phone after."""
    folded = []
    for recording in recordings:
        tokens: list[str] = []
        times: list[tuple[float, float]] = []
        for token, (start, end) in zip(recording.tokens or [], recording.times or [], strict=True):
            for target in structlat.metrics.fold_phones([token], "timit48"):
                tokens.append(target)
                times.append((times[-1][1] if times else start, end))
        folded.append(replace(recording, tokens=tokens, times=times))
    return folded
