"""The plans that the network learns from, by expectation-maximisation. All pure JAX."""
