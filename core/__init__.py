"""What environments, agents and the arena all stand on. It imports none of them."""

__version__ = "0.3.0"
