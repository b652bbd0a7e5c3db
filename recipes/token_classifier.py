"""A transformers token classifier under structlat's CRF, fine-tuned on wikigold's entities."""

import argparse
from collections.abc import Iterator

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

from corpora import wikigold
from corpora.nltk_corpora import Split
from structlat import metrics
from structlat.torch import CRF

_BATCH = 16


class Classifier(torch.nn.Module):
    def __init__(self, name: str, labels: list[str]) -> None:
        super().__init__()
        self.labels = labels
        self.tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True)
        self.network = AutoModelForTokenClassification.from_pretrained(name, num_labels=len(labels))
        self.crf = CRF(len(labels), batch_first=True, labels=labels, scheme="iob2")

    def emissions(self, sentences: list[list[str]]) -> tuple[torch.Tensor, torch.Tensor]:
        """The logits, and a mask that keeps the first piece of each word."""
        pieces = self.tokenizer(
            sentences, is_split_into_words=True, padding=True, return_tensors="pt"
        )
        mask = torch.zeros_like(pieces["input_ids"], dtype=torch.bool)
        for row, words in enumerate(sentences):
            mask[row, [pieces.word_to_tokens(row, word).start for word in range(len(words))]] = True
        return self.network(**pieces).logits, mask

    def loss(self, sentences: list[list[str]], labels: list[list[str]]) -> torch.Tensor:
        logits, mask = self.emissions(sentences)
        tags = torch.full(mask.shape, -100)
        tags[mask] = torch.tensor([self.labels.index(label) for row in labels for label in row])
        return -self.crf(logits, tags, reduction="token_mean")

    @torch.no_grad()
    def f1(self, split: Split) -> float:
        self.eval()
        references, found = [], []
        for sentences, labels in batches(split):
            paths = self.crf.decode(*self.emissions(sentences))
            references += labels
            found += [[self.labels[tag] for tag in path] for path in paths]
        return 100 * metrics.tagging_scores(references, found)["f1"]


def batches(split: Split) -> Iterator[Split]:
    """Of like lengths, to waste little on padding, and in random order."""
    sentences, labels = split
    lengths = torch.tensor(list(map(len, sentences))) + 4 * torch.rand(len(sentences))
    groups = lengths.argsort().split(_BATCH)
    for number in torch.randperm(len(groups)):
        yield [sentences[n] for n in groups[number]], [labels[n] for n in groups[number]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", default="distilbert/distilbert-base-uncased", help="a name or a folder"
    )
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--rate", type=float, default=1e-4)
    options, splits = parser.parse_args(), wikigold.splits()
    torch.manual_seed(0)
    model = Classifier(options.model, sorted({tag for row in splits["train"][1] for tag in row}))
    # The transitions start from nothing, and need a higher rate than the pretrained weights.
    groups = [
        {"params": model.network.parameters()},
        {"params": model.crf.parameters(), "lr": 0.01},
    ]
    optimiser = torch.optim.AdamW(groups, options.rate, fused=True)
    steps = options.epochs * len(list(batches(splits["train"])))
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps)
    for epoch in range(1, options.epochs + 1):
        model.train()
        for batch in batches(splits["train"]):
            optimiser.zero_grad()
            model.loss(*batch).backward()
            optimiser.step()
            schedule.step()
        print(f"epoch {epoch}: dev F1 {model.f1(splits['dev']):.2f}", flush=True)
    print(f"test F1 {model.f1(splits['test']):.2f}")


if __name__ == "__main__":
    main()
