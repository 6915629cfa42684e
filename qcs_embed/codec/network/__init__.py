"""The chain of QCS-DNN: EncNet, a scalar quantizer at fixed or variable rate, DecNet, and the guard."""

from qcs_embed.codec.network.chain import NetworkCodec
from qcs_embed.codec.network.fixed_rate import FixedRate, TableQuantizer
from qcs_embed.codec.network.guard import CentreGuard, Guard
from qcs_embed.codec.network.networks import Networks
from qcs_embed.codec.network.pursuit import Pursuit
from qcs_embed.codec.network.variable_rate import VariableRate

__all__ = ["CentreGuard", "FixedRate", "Guard", "NetworkCodec", "Networks", "Pursuit", "TableQuantizer", "VariableRate"]
