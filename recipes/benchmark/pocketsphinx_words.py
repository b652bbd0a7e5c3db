"""PocketSphinx's aligner as a command: FOLDER of .wav and .lab in, each file's word edges out."""

import json
import sys
import wave
from pathlib import Path

import pocketsphinx


def main(folder: Path, with_phones: bool) -> None:
    decoder, edges = pocketsphinx.Decoder(lm=None, bestpath=False, loglevel="FATAL"), {}

    def decode(samples: bytes) -> None:
        decoder.start_utt()
        decoder.process_raw(samples, full_utt=True)
        decoder.end_utt()

    for path in sorted(folder.rglob("*.wav")):
        words = path.with_suffix(".lab").read_text("utf-8").split()
        if not all(map(decoder.lookup_word, words)):
            continue
        with wave.open(str(path)) as audio:
            samples = audio.readframes(audio.getnframes())
        decoder.set_align_text(" ".join(words))
        decode(samples)
        spoken = [s for s in decoder.seg() or [] if s.word[0] not in "<["]
        if len(spoken) == len(words):
            key = f"{path.parent.name}/{path.stem}"
            edges[key] = [(s.start_frame / 100, (s.end_frame + 1) / 100) for s in spoken]
            if with_phones:
                decoder.set_alignment()
                decode(samples)
    print(json.dumps(edges))


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--phones" in sys.argv)
