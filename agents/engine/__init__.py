"""What turns a policy into an agent: compilation, randomness, memory and saving."""
