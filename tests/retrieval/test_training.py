import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import usfgw_jax as uf
from tests.retrieval.signs import POSES, TINY, WORDS, perform, sentences
from usfgw_jax.cli.main import main
from usfgw_jax.retrieval.augmentation import normal_draws, retime
from usfgw_jax.retrieval.captions import open_captions
from usfgw_jax.retrieval.inputs import masked
from usfgw_jax.retrieval.parts import training_and_validation
from usfgw_jax.retrieval.retriever import Retriever
from usfgw_jax.retrieval.scores import token_scores
from usfgw_jax.retrieval.task import RetrievalTask
from usfgw_jax.training.task import Variables

STORED_RUN = Path(__file__).with_name("stored_run")


def blank_videos(texts, split="train"):
    return uf.captioned_videos([np.eye(4, 2)] * len(texts), texts, split=split)


def train_on_text_features(**settings):
    arrays = [np.eye(4, 2)] * 2
    videos = uf.captioned_videos(arrays, ["a", "b"], text_features=arrays)
    return uf.train_retrieval(videos, replace(TINY, **settings))


def test_it_finds_sentences_that_it_never_saw(retriever, signs):
    metrics = retriever.evaluate(signs)
    assert (metrics["videos"], metrics["sentences"]) == (20, 20)
    assert min(metrics["t2v_r@1"], metrics["v2t_r@1"]) >= 0.9


def test_videos_in_memory_are_scored_by_part_too(retriever, signs):
    assert retriever.evaluate(open_captions(signs)) == retriever.evaluate(signs)


def test_a_pair_of_lists_is_a_dataset(retriever):
    texts = sentences(8)
    pair = [perform(text) for text in texts], texts
    assert retriever.evaluate(pair) == retriever.evaluate(uf.captioned_videos(*pair))
    assert uf.SearchIndex(retriever, pair).find_videos(texts[3])[0].video == "train_3"
    with pytest.raises(uf.InputError, match="two different captions or more, and has 1"):
        uf.train_retrieval((pair[0], ["rain"] * 8))


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ([np.ones((4, 2))] * 3, "a pair of lists"),
        (([np.ones((4, 2))] * 2, "ab"), "`texts` must be a list"),
        (([np.ones((4, 2))] * 2, ["rain", float("nan")]), "train_1: its text must be one string"),
    ],
)
def test_other_things_are_not(dataset, message):
    with pytest.raises(uf.InputError, match=message):
        uf.train_retrieval(dataset)


def test_one_seed_gives_one_model_whatever_the_test_rows_hold(retriever, own_signs, tmp_path):
    for number in range(70, 90):
        (own_signs / "features" / f"v{number}.npy").unlink()
    flags = "--steps 150 --batch-size 16 --width 16 --layers 1 --code-size 16 --frames-per-clip 3"
    flags = flags.split()
    assert main(["retrieval", "train", str(own_signs), "--out", str(tmp_path / "run"), *flags]) == 0
    assert uf.load_retriever(tmp_path / "run").checksum == retriever.checksum


def test_a_run_does_not_resume_with_other_captions(run, own_signs):
    table = own_signs / "captions.tsv"
    table.write_text(
        table.read_text("utf-8").replace("v61\tvalidation\t", "v61\tval\train "), "utf-8"
    )
    with pytest.raises(uf.InputError, match="v61"):
        uf.train_retrieval(own_signs, TINY, out=run, resume=True)


@pytest.mark.slow
def test_pretrained_text_features_with_gaussians_and_transport(tmp_path, monkeypatch):
    monkeypatch.setattr("usfgw_jax.retrieval.task._RESIDENT_VALUES", 0)  # read batch by batch

    def text_features(sentence):
        return POSES[[WORDS.index(word) for word in sentence.split()], :5] * 100

    texts = sentences(80)
    videos = uf.captioned_videos(
        [perform(text) for text in texts], texts, text_features=[*map(text_features, texts)]
    )
    uf.train_retrieval(videos[:60], replace(TINY, gaussian=True, transport="samples"), out=tmp_path)
    retriever = uf.load_retriever(tmp_path)
    assert retriever.evaluate(videos[60:])["t2v_r@1"] >= 0.7
    index = uf.SearchIndex(retriever, videos[60:])
    assert texts[70] in [match.caption for match in index.find_videos(text_features(texts[70]), 2)]
    with pytest.raises(uf.InputError, match="trained on text features"):
        index.find_videos("rain")
    with pytest.raises(uf.InputError, match="has 4 channels"):
        index.find_videos(np.ones((2, 4)))


@pytest.mark.parametrize("channels", [3, 64, 150])
def test_the_noise_of_training_is_white_at_any_width(channels):
    draws = np.asarray(normal_draws(jax.random.key(0), 10_000, channels))
    np.testing.assert_allclose(draws.T @ draws / len(draws), np.eye(channels), atol=0.06)


def test_a_stored_run_still_gives_its_scores():
    expected = json.loads(STORED_RUN.with_suffix(".json").read_text("utf-8"))
    texts = expected["sentences"]
    scores = uf.load_retriever(STORED_RUN).score([perform(text) for text in texts], texts)
    np.testing.assert_allclose(scores, expected["scores"], atol=1e-5)


def test_the_command_that_began_a_stored_run_resumes_it(signs, tmp_path):
    run = shutil.copytree(STORED_RUN.with_name("stored_unfinished"), tmp_path / "run")
    log = (run / "metrics.jsonl").read_text("utf-8")
    flags = "--steps 40 --width 10 --layers 1 --code-size 4 --resume"
    command = ["retrieval", "train", str(signs), "--out", str(run), *flags.split()]
    assert main([*command, "--frames-per-clip", "2"]) == 2
    assert main(command) == 0
    assert main(command) == 0
    finished = (run / "metrics.jsonl").read_text("utf-8")
    assert finished.startswith(log)
    assert json.loads(finished.splitlines()[-1])["step"] == 40
    config = uf.load_retriever(run).embedder.config
    assert (config.batch_size, config.transport, config.frame_window) == (32, "tokens", 0)


@pytest.mark.slow
def test_the_paper_preset_learns_and_takes_other_flags(signs, tmp_path):
    flags = "--preset paper --steps 150 --batch-size 16 --width 16 --layers 0 --code-size 16"
    assert main(["retrieval", "train", str(signs), "--out", str(tmp_path), *flags.split()]) == 0
    retriever = uf.load_retriever(tmp_path)
    assert retriever.embedder.config == uf.RetrievalConfig.paper(
        steps=150, batch_size=16, width=16, layers=0, code_size=16
    )
    assert retriever.evaluate(signs)["t2v_r@1"] >= 0.7
    # It ranks by the mean of the two attention scores, with no correction.
    video, embedder = open_captions(signs)[0], retriever.embedder
    plain = token_scores(embedder.videos([video.features]), embedder.texts(["rain"]), True).both
    np.testing.assert_allclose(retriever.score([video.features.read()], ["rain"]), plain, atol=1e-5)


def test_a_flag_at_its_default_still_changes_the_preset(monkeypatch):
    seen = []
    trainer = "usfgw_jax.retrieval.training.train_retrieval"
    monkeypatch.setattr(trainer, lambda _, config, **__: seen.append(config))
    flags = "--out run --preset paper --transport none --word-loss 2 --bank-size 512 --gaussian"
    assert main(["retrieval", "train", "signs", *flags.split()]) == 0
    rest_of_paper = {"score": "attention", "logit_scale": 100, "rare_word_count": 0}
    assert seen == [uf.RetrievalConfig(gaussian=True, **rest_of_paper)]


def test_ranking_shrinks_the_weights_of_rare_words(retriever):
    embedder, text = retriever.embedder, "rain snow"
    rain, snow = embedder.text_input.tokenizer.pieces(text)
    assert embedder.text_input.counts[rain] == sum("rain" in each for each in sentences(60))

    def odds_of_rain(count):
        counts = embedder.text_input.counts.copy()
        counts[[rain, snow]] = count, 10**9
        changed = replace(embedder, text_input=replace(embedder.text_input, counts=counts))
        return np.divide(*changed.texts([text]).weights[0, :2])

    halving = TINY.rare_word_count - 1
    assert odds_of_rain(halving) == pytest.approx(odds_of_rain(10**9) / 2, rel=1e-4)


def test_features_too_large_for_the_devices_give_the_same_batches(signs, monkeypatch):
    videos, share = open_captions(signs, ["train"]), SimpleNamespace(indices=np.array([7, 2]))
    small = RetrievalTask(videos, [], TINY)
    monkeypatch.setattr("usfgw_jax.retrieval.task._RESIDENT_VALUES", 0)
    large = RetrievalTask(videos, [], TINY)
    assert (small.load(share, {}), large.resident({})) == (None, None)
    expected = jax.tree.map(lambda rows: rows[share.indices], small.resident({}))
    jax.tree.map(np.testing.assert_array_equal, large.load(share, {}), expected)


@pytest.mark.parametrize(("length", "fewest", "most"), [(1, 1, 1), (20, 17, 23), (40, 30, 30)])
def test_retiming_runs_forward_to_the_last_frame_and_reads_no_padding(length, fewest, most):
    ramp = jax.device_put(masked(1 + np.arange(length, dtype=np.float32)[:, None], 40))
    keys = jax.random.split(jax.random.key(0), 200)
    values, masks = jax.device_get(jax.jit(jax.vmap(lambda key: retime(key, ramp, 30)))(keys))
    assert (masks.sum(1).min(), masks.sum(1).max()) == (fewest, most)
    for frames, mask in zip(values[..., 0], masks, strict=True):
        assert 1 <= frames[0] <= 1 + 0.04 * length
        assert frames[mask][-1] == pytest.approx(length, abs=1e-3)
        assert (np.diff(frames[mask]) > 0).all()


def test_held_out_sentences_are_in_no_training_caption():
    texts = [spelling.format(number) for number in range(400) for spelling in ("a {}", "A {}!")]
    videos = blank_videos(texts) + blank_videos(["unseen"], "test")
    training, validation = training_and_validation(videos, seed=0)
    assert (len(training), len(validation)) == (760, 40)
    numbers = [{video.text.strip("aA !") for video in part} for part in (training, validation)]
    assert not numbers[0] & numbers[1]


def test_empty_captions_are_left_out_with_a_warning(caplog):
    training, validation = training_and_validation(blank_videos(["a", "", "b", "?"]), seed=0)
    assert ([video.text for video in training], validation) == (["a", "b"], [])
    assert "'train_1', 'train_3'" in caplog.text


def test_a_model_is_kept_only_against_a_clearly_worse_one(monkeypatch):
    task = RetrievalTask(blank_videos(["a", "b"]), blank_videos(["c"], "val"), TINY)
    recalls = iter([0.3, 0.6, 0.58, 0.4])
    monkeypatch.setattr(Retriever, "with_bank", lambda *_: Retriever(None, [], []))
    monkeypatch.setattr(Retriever, "metrics", lambda *_: {"r@1": next(recalls), "sentences": 100})
    state, chosen = {"chosen": None, "best_recall": 0}, []
    for step in range(4):
        state, _ = task.refresh(step, Variables({"step": step}, state, {}))
        chosen.append(state["chosen"]["step"])
    assert chosen == [0, 1, 2, 2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: uf.train_retrieval(blank_videos(["a", "A."])), "two different captions"),
        (lambda: uf.captioned_videos([np.ones((3, 2))], ["a", "b"]), "1 videos, but 2 texts"),
        (lambda: uf.RetrievalConfig(batch_size=1), "batch_size"),
        (lambda: uf.RetrievalConfig(learning_rate=float("nan")), "learning_rate"),
        (lambda: uf.RetrievalConfig(transport="samples"), "`gaussian=True`"),
        (lambda: uf.RetrievalConfig(score="best"), "'best'"),
        (lambda: uf.RetrievalConfig.preset("best"), "'default' and 'paper'"),
        (lambda: uf.RetrievalConfig(steps=5, epochs=2), "`epochs` has no effect"),
        (lambda: uf.RetrievalConfig(transport_scale=2), "`transport_scale` has no effect"),
        (lambda: train_on_text_features(vocabulary_size=9), "`vocabulary_size` has no effect"),
        (lambda: train_on_text_features(rare_word_count=2), "`rare_word_count` has no effect"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(uf.InputError, match=message):
        call()


def test_a_table_with_other_column_order_than_in_training_is_reordered(own_signs, tmp_path):
    def save(path, frames, header):
        np.savetxt(path, frames, delimiter=",", header=",".join(header), comments="")
        return path

    for path in list((own_signs / "features").glob("*.npy")):
        frames = np.load(path)
        save(path.with_suffix(".csv"), frames, "abcdefgh")
        path.unlink()
    retriever = uf.train_retrieval(own_signs, replace(TINY, steps=1))

    same = retriever.read_video(save(tmp_path / "same.csv", frames, "abcdefgh"))
    reversed_columns = save(tmp_path / "reversed.csv", frames[:, ::-1], "HGFEDCBA")
    np.testing.assert_array_equal(retriever.read_video(reversed_columns), same)
    with pytest.raises(uf.InputError, match="columns differ from those of training in 'a', 'z'"):
        retriever.read_video(save(tmp_path / "other.csv", frames, "zbcdefgh"))
