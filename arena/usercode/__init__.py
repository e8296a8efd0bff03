"""Users' own agents and environments: finding, fingerprinting and shipping their code."""
