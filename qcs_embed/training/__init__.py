"""From a recording to an integer model. Only nn/ and the recipes that train networks import torch."""
