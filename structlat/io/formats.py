"""The names of file formats, apart from their readers, which most commands need not wait for."""

from structlat.io.separators import SEPARATORS

COLUMN_FORMATS = (*SEPARATORS, "conllu")
SPAN_FORMATS = "json", "spacy", "brat"

# What the offsets of spans may count, with the likeliest first.
CODE_POINTS = "code-points"
OFFSET_UNITS = {
    CODE_POINTS: "code points",
    "utf-16": "UTF-16 units",
    "code-points-lf": "code points with CR LF as one",
    "utf-16-lf": "UTF-16 units with CR LF as one",
    "graphemes": "graphemes",
    "utf-8": "bytes of UTF-8",
}

# Of transcripts.
FILE_FORMATS = {
    "plain": "tokens with no times",
    "timit": "TIMIT's sentences, after two sample numbers",
    "samples": "labels with times in samples",
    "seconds": "labels with times in seconds",
    "htk": "HTK labels",
    "esps": "ESPS labels",
}
LISTING_FORMATS = {"trn": "trn", "kaldi": "Kaldi's text", "mlf": "an HTK master label file"}
# These have suffixes of their own, so naming one chooses among a recording's files.
SUFFIXES_OF_FORMAT = {"subtitles": (".srt", ".vtt"), "whisper": (".json",)}
TRANSCRIPT_FORMATS = (*FILE_FORMATS, *LISTING_FORMATS, *SUFFIXES_OF_FORMAT)
