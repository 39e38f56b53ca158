"""Read the encoder in models/ back into the trainer, so that a course can go on from it."""

from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import nn

from encoder import Encoder


@torch.no_grad()
def load(folder: Path, model: Encoder) -> None:
    """Undo what export.py did. Layers that are not trained keep the base model's exact weights."""
    graph = onnx.load(folder / "encoder.onnx").graph
    values = {c.name: torch.tensor(numpy_helper.to_array(c)) for c in graph.initializer}
    nodes = list(graph.node)

    def constant(at: int, place: int = 1) -> torch.Tensor:
        return values[nodes[at].input[place]]

    def find(kind: str) -> list[int]:
        return [at for at, node in enumerate(nodes) if node.op_type == kind]

    def put(layer: nn.Linear | nn.LayerNorm, weight: torch.Tensor, bias: torch.Tensor) -> None:
        if layer.weight.requires_grad:
            layer.load_state_dict({"weight": weight, "bias": bias})

    linears = [layer for layer in model.blocks.modules() if isinstance(layer, nn.Linear)]
    for layer, at in zip(linears, find("MatMulInteger"), strict=True):
        put(layer, (constant(at) * constant(at + 2)).T * constant(at - 2), constant(at + 4))
    norms = [layer for layer in model.modules() if isinstance(layer, nn.LayerNorm)]
    for norm, at in zip(norms, find("LayerNormalization"), strict=True):
        put(norm, constant(at), constant(at, 2))
    put(model.head, constant(-2).T, constant(-1))
    shifts = {"memory": model.in_memory, "lead": model.in_lead}
    for at in find("Mul"):
        if nodes[at].input[0] in shifts:
            shifts[nodes[at].input[0]].copy_(constant(at))
