"""Small GPTs in eager PyTorch, with fused attention, fused Adam and a KV cache."""

import math
import random
from collections.abc import Callable
from typing import Any

import torch
from inputs import best, per_token, timed, tokens
from torch import nn
from torch.nn import functional as F

from lispllm.checkpoints import CharacterTokenizer, read_corpus


class GPT(nn.Module):
    """nanoGPT's architecture without biases, or with `micro`, microGPT's."""

    def __init__(
        self, layers: int, heads: int, width: int, context: int, vocab: int, micro: bool = False
    ) -> None:
        super().__init__()

        def matrix(rows: int, columns: int, spread: float = 0.02) -> nn.Parameter:
            return nn.Parameter(torch.randn(rows, columns) * (0.08 if micro else spread))

        small = 0.02 / math.sqrt(2 * layers)
        self.heads, self.context, self.micro = heads, context, micro
        self.tokens, self.places = matrix(vocab, width), matrix(context, width)
        self.out = matrix(vocab, width) if micro else self.tokens
        self.layers = [
            (matrix(3 * width, width), matrix(width, width, small), matrix(4 * width, width),
             matrix(width, 4 * width, small))
            for _ in range(layers)
        ]  # fmt: skip
        self.gains = [nn.Parameter(torch.ones(width)) for _ in range(2 * layers + 1)]
        self.listed = nn.ParameterList(
            [w for layer in self.layers for w in layer] + ([] if micro else self.gains)
        )

    def norm(self, x: Any, number: int) -> Any:
        if self.micro:
            return F.rms_norm(x, x.shape[-1:], eps=1e-5)
        return F.layer_norm(x, x.shape[-1:], self.gains[number])

    def forward(self, ids: Any, cache: Any = None, start: int = 0, last: bool = False) -> Any:
        batch, count = ids.shape
        stop = start + count
        x = F.embedding(ids, self.tokens) + self.places[start:stop]
        x = self.norm(x, 0) if self.micro else x
        for i, (qkv, out, up, down) in enumerate(self.layers):
            parts = F.linear(self.norm(x, 2 * i), qkv).view(batch, count, 3, self.heads, -1)
            parts = parts.permute(2, 0, 3, 1, 4)
            q, k, v = parts.unbind()
            if cache is not None:
                cache[i][..., start:stop, :] = parts[1:]
                k, v = cache[i][..., :stop, :].unbind()
            mixed = F.scaled_dot_product_attention(q, k, v, is_causal=count > 1)
            x = x + F.linear(mixed.transpose(1, 2).reshape(batch, count, -1), out)
            neurons = F.linear(self.norm(x, 2 * i + 1), up)
            x = x + F.linear(F.relu(neurons) if self.micro else F.gelu(neurons), down)
        x = x[:, -1:] if last else x
        return F.linear(x if self.micro else self.norm(x, -1), self.out)

    def loss(self, windows: Any) -> Any:
        return F.cross_entropy(self(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())


def on_best_threads(job: Callable[[], float]) -> float:
    """Small models are often quicker on one thread."""
    results = [job()]
    torch.set_num_threads(1)
    return min(*results, job())


def bundled_generation(prompt: int, cached: bool = True) -> float:
    from lispllm import Image

    config = Image.open().model.config
    shape = [config[key] for key in ("layers", "heads", "width", "context", "vocab")]
    model, context = GPT(*shape), config["context"]

    def generate(tick: Callable[[], None]) -> None:
        text, seen = tokens(prompt, config["vocab"]), 0
        cache = [torch.empty(2, 1, shape[1], context, config["head-width"]) for _ in model.layers]
        for _ in range(100):
            if len(text) > context or not cached:
                logits = model(torch.tensor([text[-context:]]), last=True)
            else:
                logits, seen = model(torch.tensor([text[seen:]]), cache, seen, True), len(text)
            text.append(int(torch.multinomial(F.softmax(logits[0, 0] / 0.8, -1), 1)))
            tick()

    with torch.inference_mode():
        return on_best_threads(lambda: per_token(generate, 5))


def nanogpt() -> tuple[GPT, Any, Callable[[int], None]]:
    """nanoGPT's CPU recipe: the model, the held-out tenth, and one step."""
    text = read_corpus("shakespeare")
    tokenizer = CharacterTokenizer.of_text(text)
    data = torch.tensor(tokenizer.encode_array(text)).long()
    cut, model = len(data) * 9 // 10, GPT(4, 4, 128, 64, tokenizer.size)
    groups = [
        {"params": [p for p in model.parameters() if p.dim() == rank], "weight_decay": decay}
        for rank, decay in ((2, 0.1), (1, 0.0))
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)

    def step(n: int) -> None:
        cosine = (1 + math.cos(math.pi * (n - 100) / 1900)) / 2
        for group in optimizer.param_groups:
            group["lr"] = 1e-3 * (n + 1) / 101 if n < 100 else 1e-4 + 9e-4 * cosine
        optimizer.zero_grad()
        model.loss(data[torch.randint(cut - 65, (12, 1)) + torch.arange(65)]).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()

    return model, data[cut:], step


def training_step() -> float:
    step = nanogpt()[2]
    return best(lambda: [step(n) for n in range(30)], 4) / 30


def time_to_loss() -> tuple[float, str]:
    model, held_out, step = nanogpt()
    seconds = timed(lambda: [step(n) for n in range(2000)])
    with torch.inference_mode():
        return seconds, f"loss {model.loss(held_out.unfold(0, 65, 64)):.3f}"


class Compact(GPT):
    def __init__(self) -> None:
        super().__init__(1, 4, 16, 0, 27, micro=True)
        self.biases = nn.ParameterList([torch.zeros(size) for size in (64, 16, 27)])

    def forward(self, ids: Any) -> Any:
        (qkv, out, up, down), (b_up, b_down, b_out) = self.layers[0], self.biases
        x = F.embedding(ids, self.tokens)
        q, k, v = F.linear(self.norm(x, 0), qkv).view(1, -1, 3, 4, 4).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + F.linear(mixed.transpose(1, 2).reshape(1, -1, 16), out)
        x = x + F.linear(F.relu(F.linear(self.norm(x, 0), up, b_up)), down, b_down)
        return F.linear(self.norm(x, 0), self.out, b_out)


def microgpt(recipe: str = "microgpt") -> float:
    """From the text of the corpus to trained weights."""
    text, compact = read_corpus("names"), recipe == "compact"

    def train() -> None:
        model = Compact() if compact else GPT(1, 4, 16, 16, 27, micro=True)
        assert sum(p.numel() for p in model.parameters()) == (4043 if compact else 4192)
        weights = [p for p in model.parameters() if p.numel()]
        optimizer = torch.optim.Adam(weights, betas=(0.85, 0.99), fused=True)
        if compact:
            examples = [text[i : i + 17] for i in random.sample(range(len(text) - 17), 1000)]
        else:
            examples = [f"\n{name}\n" for name in random.sample(text.split(), 1000)]
        number = {character: i for i, character in enumerate(sorted(set(text)))}
        for n, example in enumerate(examples):
            optimizer.param_groups[0]["lr"] = 0.01 * (1 - n / 1000)
            optimizer.zero_grad()
            model.loss(torch.tensor([[number[character] for character in example]])).backward()
            optimizer.step()

    return on_best_threads(lambda: best(train, 3))
