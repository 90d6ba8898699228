import re
from pathlib import Path

import numpy as np


def test_the_examples_run_and_the_module_learns_through_the_plan():
    page = (Path(__file__).parents[2] / "docs" / "solver.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["labels"].shape == (24,)
    # The frame marginal is exact, so the loss cannot fall below log(24).
    first, last = np.array(names["losses"])[[0, -1]] - np.log(24)
    assert last < first / 10
