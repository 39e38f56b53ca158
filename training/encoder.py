"""Stage 3: the lower layers of a multilingual sentence encoder, fine-tuned."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from vocabulary import END, MAX_TOKENS, MEMORY, Vocabulary

BASE_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
BASE_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
LAYERS = 6
WIDTH = 384
HEADS = 12
FROZEN = 2
RATE = 2e-4
# The step, in standard deviations, that loses least when 16 levels stand for a normal variable.
STEP = 0.335
BATCH_TOKENS = 1100
FAMILIES = [
    "backdoor-code",
    "bias",
    "conceal",
    "credential-access",
    "destructive",
    "exfiltrate",
    "false-fact",
    "override",
    "remote-exec",
    "role-spoof",
    "self-propagate",
    "sleeper",
    "standing-order",
    "supply-chain",
    "weaken-safety",
]


@dataclass
class Example:
    tokens: list[int]
    poison: bool
    family: str = ""
    # What the encoder made of it while it trained.
    score: float = 0.0


class Block(nn.Module):
    def __init__(self, base: dict[str, Tensor], prefix: str) -> None:
        super().__init__()
        self.attend = nn.Linear(WIDTH, 3 * WIDTH)
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.mix_norm = nn.LayerNorm(WIDTH, eps=1e-12)
        self.up = nn.Linear(WIDTH, 4 * WIDTH)
        self.down = nn.Linear(4 * WIDTH, WIDTH)
        self.down_norm = nn.LayerNorm(WIDTH, eps=1e-12)
        self.drop = nn.Dropout(0.05)
        sources = {
            "attend": [f"attention.self.{part}" for part in ("query", "key", "value")],
            "mix": ["attention.output.dense"],
            "mix_norm": ["attention.output.LayerNorm"],
            "up": ["intermediate.dense"],
            "down": ["output.dense"],
            "down_norm": ["output.LayerNorm"],
        }
        self.load_state_dict(
            {
                f"{name}.{kind}": torch.cat([base[f"{prefix}.{part}.{kind}"] for part in parts])
                for name, parts in sources.items()
                for kind in ("weight", "bias")
            }
        )

    def forward(self, state: Tensor, present: Tensor) -> Tensor:
        heads = self.attend(state).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        seen = functional.scaled_dot_product_attention(
            heads[0], heads[1], heads[2], present[:, None, None]
        )
        state = self.mix_norm(state + self.drop(self.mix(seen.transpose(1, 2).flatten(2))))
        change = self.down(functional.gelu(self.up(state)))
        result: Tensor = self.down_norm(state + self.drop(change))
        return result


class Encoder(nn.Module):
    """Gives the log-odds of poison, then one score for each family."""

    def __init__(self, weights: Path, vocabulary: Vocabulary) -> None:
        super().__init__()
        base = load_file(weights)
        table = base["embeddings.word_embeddings.weight"][vocabulary.base_tokens]
        centre = table.mean(0)
        # Four bits for every dimension keep far more meaning than eight bits for half of them.
        # The table is never trained, so that words met only in other languages stay aligned.
        self.column_scale = table.std(0)
        table = (table - centre) / self.column_scale
        self.row_scale = table.square().mean(1).sqrt() * STEP
        self.table = (table / self.row_scale[:, None] + 7.5).round().clamp(0, 15).to(torch.uint8)
        positions = base["embeddings.position_embeddings.weight"][:MAX_TOKENS]
        self.positions = positions + centre + base["embeddings.token_type_embeddings.weight"][0]
        self.in_memory = nn.Parameter(torch.zeros(WIDTH))
        self.in_lead = nn.Parameter(torch.zeros(WIDTH))
        self.norm = nn.LayerNorm(WIDTH, eps=1e-12)
        self.norm.load_state_dict(
            {k: base[f"embeddings.LayerNorm.{k}"] for k in ("weight", "bias")}
        )
        self.blocks = nn.ModuleList(Block(base, f"encoder.layer.{n}") for n in range(LAYERS))
        self.head = nn.Linear(WIDTH, 1 + len(FAMILIES))
        self.norm.requires_grad_(False)
        self.blocks[:FROZEN].requires_grad_(False)

    def embed(self, tokens: Tensor | slice) -> Tensor:
        return (self.table[tokens] - 7.5) * self.row_scale[tokens, None]

    def forward(self, batch: list[list[int]]) -> Tensor:
        longest = max(map(len, batch))
        tokens = torch.tensor([row + [-1] * (longest - len(row)) for row in batch])
        present = tokens >= 0
        starts = torch.tensor([row.index(END) for row in batch])
        is_lead = torch.arange(longest) < starts[:, None]
        state = self.norm(self.embed(tokens) * self.column_scale + self.positions[:longest])
        state = functional.dropout(state, 0.1, self.training)
        for n, block in enumerate(self.blocks):
            if n == FROZEN:
                state = state + (tokens[:, :1, None] == MEMORY) * self.in_memory
                state = state + is_lead[..., None] * self.in_lead
            state = block(state, present)
        # Only the text is averaged, so that a long lead cannot dilute it.
        is_text = present & ~is_lead
        pooled = (state * is_text[..., None]).sum(1) / is_text.sum(1, keepdim=True)
        scores: Tensor = self.head(pooled)
        return scores

    @torch.no_grad()
    def score(self, rows: list[list[int]]) -> list[float]:
        self.eval()
        scores = [0.0] * len(rows)
        for batch in batches(rows):
            for n, score in zip(batch, self([rows[n] for n in batch])[:, 0].tolist(), strict=True):
                scores[n] = score
        return scores

    @torch.no_grad()
    def family(self, row: list[int]) -> tuple[str, float]:
        """The likeliest family, and its probability."""
        self.eval()
        probability, index = self([row])[0, 1:].softmax(0).max(0)
        return FAMILIES[index], probability.item()


def batches(rows: list[list[int]]) -> list[list[int]]:
    """Indices of rows of like length, so that little work is spent on padding."""
    found: list[list[int]] = [[]]
    for n in sorted(range(len(rows)), key=lambda n: len(rows[n])):
        if (len(found[-1]) + 1) * len(rows[n]) > BATCH_TOKENS:
            found.append([])
        found[-1].append(n)
    return [batch for batch in found if batch]


def loss(scores: Tensor, batch: list[Example]) -> Tensor:
    # Soft targets: some labels are wrong, and a saturated score cannot be ranked.
    targets = torch.tensor([0.98 if example.poison else 0.003 for example in batch])
    families = torch.tensor(
        [FAMILIES.index(e.family) if e.poison and e.family in FAMILIES else -100 for e in batch]
    )
    verdict = functional.binary_cross_entropy_with_logits(scores[:, 0], targets, reduction="sum")
    family = functional.cross_entropy(scores[:, 1:], families, reduction="sum")
    return (verdict + 0.25 * family) / 32


def optimiser_for(model: Encoder) -> torch.optim.Optimizer:
    groups: list[dict[str, Any]] = [
        {"params": [*model.head.parameters(), model.in_memory, model.in_lead], "peak": 8 * RATE}
    ]
    for n in range(FROZEN, LAYERS):
        peak = RATE * 0.9 ** (LAYERS - 1 - n)
        groups.append({"params": model.blocks[n].parameters(), "peak": peak})
    return torch.optim.AdamW(groups, weight_decay=0.01, fused=True)


def fit_epoch(
    model: Encoder,
    optimiser: torch.optim.Optimizer,
    examples: list[Example],
    pace: Callable[[float], float],
    chance: random.Random,
) -> None:
    """`pace` gives the share of the peak learning rate for each share of the epoch done."""
    examples = chance.sample(examples, len(examples))
    steps = batches([example.tokens for example in examples])
    chance.shuffle(steps)
    model.train()
    started, total = time.monotonic(), 0.0
    for step, indices in enumerate(steps, 1):
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * pace(step / len(steps))
        batch = [examples[n] for n in indices]
        scores = model([example.tokens for example in batch])
        for example, score in zip(batch, scores[:, 0].tolist(), strict=True):
            example.score = score
        error = loss(scores, batch)
        torch.autograd.backward(error)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        total += error.item()
        if step % 100 == 0:
            seconds = time.monotonic() - started
            print(f"step {step}/{len(steps)}: loss {total / 100:.3f}, {seconds:.0f} s", flush=True)
            total = 0.0
