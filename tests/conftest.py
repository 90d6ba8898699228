import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings, which are not part of the project."""
    folder = Path(os.environ.get("USFGW_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real recordings: set USFGW_DATA to their folder")
    return folder
