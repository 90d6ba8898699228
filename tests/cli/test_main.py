import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import tyro

from tests.training.processes import launch, wait
from usfgw_jax.cli import retrieval
from usfgw_jax.cli.main import COMMANDS, main
from usfgw_jax.cli.running import PARSING, exit_status
from usfgw_jax.cli.wording import flags_of, with_flags

ROOT = Path(__file__).parents[2]


def test_help_imports_nothing_heavy():
    code = (
        "import atexit, sys; from usfgw_jax.cli.main import main;"
        "atexit.register(lambda: print(*sys.modules)); main(['retrieval', 'train', '--help'])"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    words = set(printed.decode().split())
    assert {"--resume", "tyro"} <= words
    assert not {"jax", "numpy", "matplotlib"} & words


def test_the_version_is_the_projects(capsys):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"usfgw-jax {version}\n"


@pytest.mark.parametrize("command", ["demo", "align run data", "extract clip.mp4"])
def test_a_file_is_refused_as_the_output_folder_before_any_work(command, tmp_path, capsys):
    (tmp_path / "notes").write_text("mine")
    assert main([*command.split(), "--out", str(tmp_path / "notes")]) == 2
    assert "notes is a file" in capsys.readouterr().err
    assert (tmp_path / "notes").read_text() == "mine"


def test_a_file_is_not_taken_for_a_missing_run(tmp_path, capsys):
    (tmp_path / "model.safetensors").touch()
    assert main(["align", str(tmp_path / "model.safetensors"), "data", "--out", "labels"]) == 2
    assert "model.safetensors is a file" in capsys.readouterr().err


@pytest.mark.parametrize("steps", ["0", "-3"])
def test_training_takes_at_least_one_step(steps, capsys):
    assert main(["train", "data", "--out", "run", "--steps", steps]) == 2
    assert f"--steps must be at least 1, not {steps}" in capsys.readouterr().err


def test_a_system_error_names_its_file_in_plain_words(tmp_path, capsys):
    assert exit_status("usfgw", (tmp_path / "absent").read_text) == 2
    assert capsys.readouterr().err == f"usfgw: {tmp_path / 'absent'}: No such file or directory\n"


@pytest.mark.parametrize(
    ("python", "typed"),
    [
        ("give `fps`, or `fps=2.5`", "give --fps, or --fps 2.5"),
        ("`resume=True` or `process_id`", "--resume or --process-id"),
        ("with `resume=False`", "with no --resume"),
        ('`supervision="set"`', "--supervision set"),
        ("the `video` extra, for `usfgw train`", "the `video` extra, for `usfgw train`"),
    ],
)
def test_python_arguments_become_flags(python, typed):
    assert with_flags(python, flags_of(COMMANDS["train"])) == typed


@pytest.mark.parametrize("command", [*COMMANDS.values(), retrieval.train, retrieval.search])
def test_every_flag_that_a_message_may_name_exists(command, capsys):
    with pytest.raises(SystemExit):
        tyro.cli(command, args=["--help"], config=PARSING)
    assert set(flags_of(command).values()) <= set(re.findall(r"[-\w]+", capsys.readouterr().out))


def test_a_torn_entry_of_the_compilation_cache_is_replaced_in_silence(tmp_path):
    code = (
        "from usfgw_jax.cli.cache import keep_compiled_programs; keep_compiled_programs();"
        "import jax, warnings; jax.jit(lambda x: x * 2)(1.0); warnings.warn('another')"
    )

    def run():
        return wait(launch("-c", code, JAX_COMPILATION_CACHE_DIR=str(tmp_path)))[0]

    run()
    [entry] = tmp_path.glob("*-cache")
    entry.write_bytes(entry.read_bytes()[:100])
    assert run().splitlines() == ["<string>:1: UserWarning: another"]
    assert entry.stat().st_size > 100


def test_garbage_is_collected_as_usual_once_a_command_has_started():
    code = (
        "import gc; from usfgw_jax.cli.main import main; usual = gc.get_threshold(); main();"
        "assert gc.get_threshold() != usual; made = [[] for _ in range(500_000)];"
        "assert gc.get_threshold() == usual"
    )
    wait(launch("-c", code, "--version"))
