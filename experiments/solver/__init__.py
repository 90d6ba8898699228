"""The solver beside POT and ott-jax, and on problems that it was not tuned on."""
