"""A teacher's extra depth. It learns more than plain layers do, and is too slow to serve."""

from torch import Tensor, nn


class GatedBlock(nn.Module):
    """A residual block whose one half gates the other, as in a transformer's feed-forward layer."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.widen = nn.Linear(width, 2 * width)
        self.dropout = nn.Dropout(dropout)
        self.merge = nn.Linear(width, width)

    def forward(self, hidden: Tensor) -> Tensor:
        gates, values = self.widen(self.norm(hidden)).chunk(2, dim=1)
        change: Tensor = self.merge(self.dropout(nn.functional.silu(gates) * values))
        return hidden + change


def gated_blocks(width: int, count: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(*(GatedBlock(width, dropout) for _ in range(count)), nn.LayerNorm(width))
