"""How a model does on a recording, beside the simple codecs."""

from qcs_embed.evaluation.scoring import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
