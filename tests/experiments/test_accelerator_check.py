import numpy as np
import pytest

from experiments.accelerator_check.products import Bench
from usfgw_jax.training.run.log import append_log


@pytest.mark.parametrize(("loss", "passes"), [(1.001, True), (1.1, False), (np.nan, False)])
def test_a_device_whose_losses_are_not_the_cpus_fails(loss, passes, tmp_path):
    for name, last in {"device": loss, "cpu": 1.0}.items():
        (tmp_path / name / "run").mkdir(parents=True)
        append_log(tmp_path / name / "run", [{"step": 1, "loss": 2.0}, {"step": 2, "loss": last}])
    assert Bench(tmp_path, steps=None).same_first_losses("run").passed == passes
