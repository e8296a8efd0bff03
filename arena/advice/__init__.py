"""From beliefs about actions to a verdict and the next split of traffic."""
