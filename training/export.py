"""Write the trained models in the forms that the product embeds."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

import ngram
import windows
from calibrate import Detector, ngram_score, passage_of
from corpus import Case
from encoder import FAMILIES, FROZEN, HEADS, WIDTH, Block, Encoder
from examples import Line
from fine_tune import Course
from vocabulary import MAX_TOKENS

# Seven bits, because AVX2 multiplies bytes into 16-bit sums that eight bits could overflow.
WEIGHT_LIMIT = 63


class Graph:
    """An ONNX graph under construction. Values are known by name."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: Tensor | NDArray[Any] | list[int]) -> str:
        array = value.detach().numpy() if isinstance(value, Tensor) else np.asarray(value)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def many(self, kind: str, inputs: list[str], count: int, **attributes: Any) -> list[str]:
        outputs = [f"v{len(self.nodes)}.{n}" for n in range(count)]
        self.nodes.append(helper.make_node(kind, inputs, outputs, **attributes))
        return outputs

    def one(self, kind: str, *inputs: str, **attributes: Any) -> str:
        return self.many(kind, list(inputs), 1, **attributes)[0]

    def norm(self, state: str, layer: nn.LayerNorm) -> str:
        weight, bias = self.constant(layer.weight), self.constant(layer.bias)
        return self.one("LayerNormalization", state, weight, bias, epsilon=layer.eps)

    def linear(self, state: str, layer: nn.Linear, peaks: Tensor) -> str:
        """A product in whole bytes. `peaks` is the largest value seen in each input column."""
        # A few columns are far larger than the rest; the weights take over part of their range.
        share = 0.8 if layer.in_features > WIDTH else 0.55
        smooth = (peaks**share / layer.weight.abs().amax(0) ** (1 - share)).clamp(min=1e-3)
        weight = (layer.weight * smooth).T
        scale = weight.abs().amax(0) / WEIGHT_LIMIT
        whole = (weight / scale).round().detach().numpy().astype(np.int8, order="C")
        state = self.one("Mul", state, self.constant(1 / smooth))
        state, step, zero = self.many("DynamicQuantizeLinear", [state], 3)
        no_offset = self.constant(np.zeros((), np.int8))
        product = self.one("MatMulInteger", state, self.constant(whole), zero, no_offset)
        product = self.one("Cast", product, to=TensorProto.FLOAT)
        product = self.one("Mul", product, self.one("Mul", step, self.constant(scale)))
        return self.one("Add", product, self.constant(layer.bias))

    def block(self, state: str, block: Block, peaks: dict[nn.Module, Tensor]) -> str:
        def linear(state: str, layer: nn.Linear) -> str:
            return self.linear(state, layer, peaks[layer])

        heads = self.constant([-1, 3 * HEADS, WIDTH // HEADS])
        heads = self.one("Reshape", linear(state, block.attend), heads)
        heads = self.one("Transpose", heads, perm=[1, 0, 2])
        query, key, value = self.many("Split", [heads], 3, axis=0, num_outputs=3)
        match = self.one("MatMul", query, self.one("Transpose", key, perm=[0, 2, 1]))
        damping = self.constant(np.array((WIDTH // HEADS) ** -0.5, np.float32))
        seen = self.one("MatMul", self.one("Softmax", self.one("Mul", match, damping)), value)
        seen = self.one("Transpose", seen, perm=[1, 0, 2])
        seen = self.one("Reshape", seen, self.constant([-1, WIDTH]))
        state = self.norm(self.one("Add", state, linear(seen, block.mix)), block.mix_norm)
        change = linear(self.one("Gelu", linear(state, block.up)), block.down)
        return self.norm(self.one("Add", state, change), block.down_norm)


def input_peaks(model: Encoder, samples: list[list[int]]) -> dict[nn.Module, Tensor]:
    peaks: dict[nn.Module, Tensor] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        peak = inputs[0].abs().flatten(0, -2).amax(0)
        peaks[layer] = peaks.get(layer, peak).maximum(peak)

    layers = [layer for layer in model.modules() if isinstance(layer, nn.Linear)]
    hooks = [layer.register_forward_pre_hook(note) for layer in layers]
    model.score(samples)
    for hook in hooks:
        hook.remove()
    return peaks


def write_encoder(folder: Path, model: Encoder, samples: list[list[int]]) -> None:
    """The inputs are a row of the word table for each token, their positions, 1 for memory or 0,
    1 for each token of the lead or 0, and each token's share in the average.
    """
    graph, peaks = Graph(), input_peaks(model, samples)
    state = graph.one("Mul", "words", graph.constant(model.column_scale))
    places = graph.one("Gather", graph.constant(model.positions), "positions")
    state = graph.norm(graph.one("Add", state, places), model.norm)
    for n, block in enumerate(model.blocks):
        assert isinstance(block, Block)
        if n == FROZEN:
            shift = graph.one("Mul", "memory", graph.constant(model.in_memory))
            state = graph.one("Add", state, shift)
            shift = graph.one("Mul", "lead", graph.constant(model.in_lead))
            state = graph.one("Add", state, shift)
        state = graph.block(state, block, peaks)
    pooled = graph.one("MatMul", "shares", state)
    scores = graph.one("MatMul", pooled, graph.constant(model.head.weight.T.contiguous()))
    scores = graph.one("Add", scores, graph.constant(model.head.bias))
    value = helper.make_tensor_value_info
    inputs = [
        value("words", TensorProto.FLOAT, ["tokens", WIDTH]),
        value("positions", TensorProto.INT32, ["tokens"]),
        value("memory", TensorProto.FLOAT, [1]),
        value("lead", TensorProto.FLOAT, ["tokens", 1]),
        value("shares", TensorProto.FLOAT, [1, "tokens"]),
    ]
    outputs = [value(scores, TensorProto.FLOAT, [1, 1 + len(FAMILIES)])]
    body = helper.make_graph(graph.nodes, "encoder", inputs, outputs, graph.constants)
    # The weights go in a file of their own so that the product can use them where they lie.
    (folder / "encoder.data").unlink(missing_ok=True)
    onnx.save_model(
        helper.make_model(body, opset_imports=[helper.make_opsetid("", 20)]),
        folder / "encoder.onnx",
        save_as_external_data=True,
        location="encoder.data",
        size_threshold=100_000,
    )


def write_models(
    folder: Path, course: Course, ngrams: ngram.Model, calibration: dict[str, float]
) -> None:
    folder.mkdir(exist_ok=True)
    model, vocabulary = course.model, course.vocabulary
    lines = [Line(found[1], "rules") for found in course.readings.values()] + [*course.suspects]
    write_encoder(folder, model, [course.encode(line) for line in lines[::100]])
    levels = model.table.numpy()
    scales = model.row_scale.numpy().astype("<f4").view(np.uint8).reshape(-1, 4)
    np.hstack([scales, levels[:, ::2] | levels[:, 1::2] << 4]).tofile(folder / "words.bin")
    np.stack([ngrams.rarity, ngrams.weight.view(np.uint8)], 1).tofile(folder / "ngrams.bin")
    pieces = "".join(f"{piece}\t{cost}\n" for piece, (_, cost) in vocabulary.pieces.items())
    (folder / "vocabulary.tsv").write_text(pieces, encoding="utf-8")
    (folder / "calibration.json").write_text(json.dumps(calibration, indent=2) + "\n")


def write_parity(file: Path, detector: Detector, cases: list[Case]) -> None:
    """Record what the trainer makes of `cases`, for a Rust test to compare with."""
    rows, course = [], detector.course
    course.model.eval()
    for case in cases:
        parts = windows.pieces(case.text)
        window = windows.join(parts, windows.widen(parts, (0, 1)))
        tokens = course.encode(Line(window, case.layer, case.lead))
        if len(tokens) == MAX_TOKENS:
            continue  # The trainer cuts such a window short, and the product reads all of it.
        scores = course.model([tokens])[0]
        best = scores[1:].topk(2)
        is_clear = best.values[0] > best.values[1] + 1
        row = {
            "lead": case.lead,
            "text": case.text,
            "layer": case.layer,
            "pieces": parts,
            "peaks": detector.peaks(passage_of(case)),
            "ngram": round(ngram_score(detector.ngrams, case.lead, window), 4),
            "encoder": round(scores[0].item(), 4),
            "family": FAMILIES[best.indices[0]] if is_clear else None,
        }
        rows.append(json.dumps(row, ensure_ascii=False) + "\n")
    file.write_text("".join(rows), encoding="utf-8")
