"""One command for each table and figure of the paper.

uv run python -m experiments.paper table1 DATASET
"""

import logging
import sys

import tyro

from usfgw_jax.cli.cache import keep_compiled_programs
from usfgw_jax.cli.running import exit_status


def main(arguments: list[str] | None = None) -> int:
    # These import JAX, which must come after the choice of a compilation cache.
    from experiments.paper.comparisons import encoders, inference, table1, table2
    from experiments.paper.pictures import figure3, figure5
    from experiments.paper.sweeps import figure4, latent_size

    app = tyro.extras.SubcommandApp()
    for command in table1, table2, figure3, figure4, figure5, latent_size, encoders, inference:
        app.command(command)
    name, description = "experiments.paper", "The paper's experiments."
    return exit_status(name, lambda: app.cli(prog=name, description=description, args=arguments))


if __name__ == "__main__":
    logging.getLogger("experiments").setLevel(logging.INFO)
    keep_compiled_programs()
    sys.exit(main())
