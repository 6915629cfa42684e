"""One or two random models of each chain, with all of its stages between them."""

from functools import partial

import gateway_network_models as gateway
import look_back_models
import models
import predictive_models
import transform_models

CHAINS = {
    "network": partial(models.variable, 6, channels=2),
    "wavelet": partial(transform_models.model, 1, hop=32, channels=2, depth=3, follows=True),
    "gateway_network": lambda: gateway.behind(transform_models.model(3), gateway.stage(1)),
    "mdct": partial(transform_models.model, 2, 32, 3, taper=32, mix_ends=(16, 32), trellis=True, memory=3, units=8),
    "look_back": partial(look_back_models.model, 1, level_exponent=-48),
    "predictive": partial(predictive_models.predictive, hop=12, steps=(16, 80, 45), recalls=8, spacing=100, stretch=12),
}
