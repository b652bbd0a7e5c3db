"""Choosing a tagger's encoder, from its options and the kind of token that it is given."""

import os
from typing import NamedTuple

from structlat import registry
from structlat.arguments import parse_size
from structlat.errors import StructlatError, warn
from structlat.io.tags.sentences import Token, token_width
from structlat.io.text import PathLike, read_lines
from structlat.pretrained.cache import TEMPORARY
from structlat.pretrained.hub import NetworkSource
from structlat.tagging.features.combined_encoder import (
    STRINGS,
    WORD,
    CombinedEncoder,
    EncoderPart,
    find_features,
    relocate_network,
)
from structlat.tagging.features.encoders import Encoder, TokenFeatures
from structlat.tagging.features.gazetteers import GazetteerEncoder
from structlat.tagging.features.pretrained import PretrainedEncoder
from structlat.tagging.features.template_encoder import TemplateEncoder
from structlat.tagging.features.templates import is_template_text, parse_templates
from structlat.tagging.features.word_vectors import WordVectorEncoder
from structlat.tagging.model import ChainModel
from structlat.tagging.options import TaggerOptions
from structlat.tagging.partial_labels import Label
from structlat.tagging.training.corpus import TaggedCorpus
from structlat.tagging.training.table_making import table_for


class Start(NamedTuple):
    """What a model has before it meets its corpus."""

    encoder: Encoder  # which the corpus will extend
    has_transitions: bool  # whether transitions are to have weights
    model: ChainModel | None = None  # the one that is continued
    labels: frozenset[Label] = frozenset()  # to have, even if the corpus lacks them


def choose_start(
    options: TaggerOptions,
    corpus: TaggedCorpus,
    init: ChainModel | None,
    few_features: bool = False,
) -> Start:
    tokens = corpus.shards[0].sentences.tokens
    if not len(tokens):
        raise StructlatError("there are no tokens to train on")
    cache = options.encoder_cache or TEMPORARY  # sweeps, folds and shards meet sentences again
    if init:
        lacks_network = options.encoder and not find_features(init.encoder, PretrainedEncoder)
        lacks_vectors = options.vectors and not find_features(init.encoder, WordVectorEncoder)
        if options.gazetteers or options.template or lacks_network or lacks_vectors:
            warn(
                "the initial model's features are used, and no new template, gazetteer, vectors "
                "or encoder"
            )
        where = options.encoder, cache, options.device
        encoder = relocate_network(init.encoder, *where, options.progress)
        labels = frozenset(init.label_states.labels)
        return Start(encoder, init.has_transitions, init, labels)

    token = tokens[0]
    items = token if isinstance(token, tuple) else (token,)
    strings = next((n for n, item in enumerate(items) if not isinstance(item, str)), len(items))
    if (options.gazetteers or (options.encoder, options.vectors) != (None, None)) and not strings:
        raise StructlatError(
            "vectors, gazetteers and an encoder need each token's word. Put it first in a tuple, "
            'as in ("Ada", {"your": "features"})'
        )
    of_words: list[TokenFeatures] = []
    if options.gazetteers:
        of_words.append(GazetteerEncoder.of(options.gazetteers))
    if options.encoder is not None:
        source = NetworkSource.of(options.encoder, cache, options.progress)
        of_words.append(PretrainedEncoder.of(source._replace(device=options.device), options.int8))
    if options.vectors is not None:
        budget = None if options.max_size is None else parse_size("max_size", options.max_size)
        of_words.append(WordVectorEncoder(table_for(options.vectors, budget)))
    if not of_words and strings in (0, len(items)):
        return choose_plain_encoder(token, options.template, few_features)
    built_in = choose_plain_encoder(items[:strings], options.template, few_features)
    parts = [
        EncoderPart(built_in.encoder, STRINGS),
        *(EncoderPart(part, WORD) for part in of_words),
    ]
    for index, item in enumerate(items[strings:], strings):
        if isinstance(item, str | tuple) or not hasattr(item, "__iter__"):
            raise StructlatError(
                f"a token's columns must be strings, not {items[strings]!r:.60}. Only dicts, "
                "lists of features and vectors may follow them"
            )
        parts.append(EncoderPart(choose_plain_encoder(item, None, few_features).encoder, index))
    parts.sort(key=lambda part: not part.features.dense_size)
    return built_in._replace(encoder=CombinedEncoder(parts, strings, len(items)))


def choose_plain_encoder(token: Token, template: PathLike | None, few_features: bool) -> Start:
    if template is None:
        kinds = map(registry.resolve, registry.ENCODERS.values())
        encoder = next(filter(None, (kind.for_token(token, few_features) for kind in kinds)))
        return Start(encoder, True)
    columns = token_width(token)
    if not columns:
        raise StructlatError("templates need tokens that are strings or tuples of strings")
    if is_template_text(template):
        name, lines = "template", list(enumerate(template.splitlines(), 1))
    else:
        name, lines = os.fspath(template), list(read_lines(template))
    templates, identifiers, has_transitions = parse_templates(lines, name, columns)
    shared = identifiers if len(set(identifiers)) < len(templates) else None
    return Start(TemplateEncoder(templates, columns, identifiers=shared), has_transitions)
