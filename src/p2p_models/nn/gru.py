"""A GRU in the place of the longitudinal transformer."""

import torch
from torch import Tensor, nn
from torch.backends import cudnn
from torch.nn.utils.rnn import pack_padded_sequence


class SetGRU(nn.Module):
    """Called as `SetTransformer` is. A sequence's vector is the last layer's last state."""

    def __init__(self, layers: int, width: int, dropout: float) -> None:
        super().__init__()
        self.width = width
        self.gru = nn.GRU(width, width, layers, dropout=dropout if layers > 1 else 0)

    def forward(self, tokens: Tensor, members: Tensor, lengths: Tensor) -> Tensor:
        # Row numbers are padded and packed, so that the tokens themselves never are.
        steps = torch.arange(int(lengths.max()), device=lengths.device)
        places = steps[:, None] + (lengths.cumsum(0) - lengths)
        packed = pack_padded_sequence(places, lengths.cpu(), enforce_sorted=False)
        # cuDNN has no backward pass outside training, and saliency needs one.
        with torch.autocast(tokens.device.type, enabled=False), cudnn.flags(enabled=self.training):
            _, states = self.gru(packed._replace(data=tokens[members[packed.data]].float()))
        return states[-1]
