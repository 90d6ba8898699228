"""`usfgw check`"""

from dataclasses import asdict
from pathlib import Path

from usfgw_jax.cli.options import DatasetFlags, TruthFlags
from usfgw_jax.errors import InputError


def check(dataset: Path, /, options: DatasetFlags, truth: TruthFlags) -> None:
    """Describe a dataset and list everything that is wrong with it.

    Args:
        dataset: The dataset's folder.
    """
    from usfgw_jax.check import check_dataset

    findings = check_dataset(dataset, **asdict(options), **asdict(truth))
    print(findings)
    if findings.problems:
        raise InputError(f"{dataset}: problems found: {len(findings.problems)}")
