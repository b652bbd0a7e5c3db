"""A small neural scorer of paths, in numpy. `network_training.py` fits its weights.

A bidirectional LSTM reads the letters. A second LSTM reads its states and the earlier readings, and
gives the probability of each letter's reading among those that the letter has.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from structlat.g2p.candidates import CandidateBatch
from structlat.ragged import Bools, Floats
from structlat.values.calibration import logistic

EMBEDDING = 64
LAYERS = 2


def allowed_readings(slots: Sequence[Sequence[int]], readings: int) -> Bools:
    """Return whether each letter has each reading, as (letters, readings)."""
    allowed = np.zeros((len(slots), readings), bool)
    for row, candidates in zip(allowed, slots, strict=True):
        row[candidates] = True
    return allowed


def weight_shapes(letters: int, readings: int, units: int) -> dict[str, tuple[int, ...]]:
    """Return the shapes by PyTorch's names. Row 0 of `readings` stands before the first reading."""
    shapes: dict[str, tuple[int, ...]] = {
        "letters.weight": (letters, EMBEDDING),
        "capitals.weight": (2, EMBEDDING),
        "readings.weight": (readings + 1, EMBEDDING),
        "output.weight": (readings, 3 * units),
        "output.bias": (readings,),
    }
    lstms = [("decoder.{}_l0", 2 * units + EMBEDDING)] + [
        (f"encoder.{layer}.{{}}_l0{way}", 2 * units if layer else EMBEDDING)
        for layer in range(LAYERS)
        for way in ("", "_reverse")
    ]
    for name, inputs in lstms:
        shapes[name.format("weight_ih")] = 4 * units, inputs
        shapes[name.format("weight_hh")] = 4 * units, units
        shapes[name.format("bias_ih")] = shapes[name.format("bias_hh")] = (4 * units,)
    return shapes


@dataclass(frozen=True)
class ReadingNetwork:
    weights: Mapping[str, Floats]
    from_start: bool  # whether it reads words from their first letter

    @property
    def units(self) -> int:
        return self.weights["decoder.weight_hh_l0"].shape[1]

    def log_probabilities(self, batch: CandidateBatch, allowed: Bools) -> Floats:
        """Return the log probability of each candidate's path."""
        letters, capitals, readings, word_of = batch.from_start() if self.from_start else batch
        weights, width = self.weights, 2 * self.units
        states = weights["letters.weight"][letters] + weights["capitals.weight"][capitals]
        for layer in range(LAYERS):
            ahead = self._encode(f"encoder.{layer}.{{}}_l0", states)
            behind = self._encode(f"encoder.{layer}.{{}}_l0_reverse", states[::-1])[::-1]
            states = np.concatenate([ahead, behind], 2)

        # What depends on the letters alone is worked out once for all of a word's candidates.
        from_letters, from_readings = np.hsplit(weights["decoder.weight_ih_l0"], [width])
        previous = np.vstack([np.zeros_like(readings[:1]), readings[:-1] + 1])
        gates = _multiply(states, from_letters)[:, word_of]
        gates += _multiply(weights["readings.weight"][previous], from_readings)
        decoded = self._run_lstm("decoder.{}_l0", gates)

        from_letters, from_decoder = np.hsplit(weights["output.weight"], [width])
        totals, rows = np.zeros(len(word_of)), np.arange(len(word_of))
        for step, chosen in enumerate(readings):
            logits = states[step] @ from_letters.T + weights["output.bias"]
            logits[~allowed[letters[step]]] = -np.inf
            logits = logits[word_of] + decoded[step] @ from_decoder.T
            logits -= logits.max(1, keepdims=True)
            totals += logits[rows, chosen] - np.log(np.exp(logits).sum(1))
        return totals

    def _encode(self, lstm: str, inputs: Floats) -> Floats:
        return self._run_lstm(lstm, _multiply(inputs, self.weights[lstm.format("weight_ih")]))

    def _run_lstm(self, lstm: str, gates: Floats) -> Floats:
        """Run an LSTM: cell = forget * cell + input * tanh(new); state = output * tanh(cell).

        `gates` is (steps, sequences, 4 * units), and holds the inputs' share of each gate.
        """
        gates += self.weights[lstm.format("bias_ih")] + self.weights[lstm.format("bias_hh")]
        recurrent = self.weights[lstm.format("weight_hh")].T
        states = np.empty((*gates.shape[:2], self.units), np.float32)
        cell = np.zeros_like(states[0])
        for step, here in enumerate(gates):
            if step:
                here += states[step - 1] @ recurrent
            entering, staying, new, leaving = np.hsplit(here, 4)
            cell = logistic(staying) * cell + logistic(entering) * np.tanh(new)
            states[step] = logistic(leaving) * np.tanh(cell)
        return states


def _multiply(inputs: Floats, matrix: Floats) -> Floats:
    """Multiply (steps, sequences, inputs) by (outputs, inputs), in one call of BLAS."""
    return (inputs.reshape(-1, inputs.shape[2]) @ matrix.T).reshape(*inputs.shape[:2], -1)
