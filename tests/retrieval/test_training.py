import json
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

import usfgw_jax as uf
from tests.retrieval.signs import POSES, TINY, WORDS, perform, sentences
from usfgw_jax.cli.main import main
from usfgw_jax.retrieval.captions import open_captions
from usfgw_jax.retrieval.encoders import _normal_draws
from usfgw_jax.retrieval.parts import training_and_validation
from usfgw_jax.retrieval.retriever import Retriever
from usfgw_jax.retrieval.task import RetrievalTask
from usfgw_jax.training.task import Variables

STORED_RUN = Path(__file__).with_name("stored_run")


def blank_videos(texts, split="train"):
    return uf.captioned_videos([np.eye(4, 2)] * len(texts), texts, split=split)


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
    flags = [
        "--steps",
        "150",
        "--batch-size",
        "16",
        "--width",
        "16",
        "--layers",
        "1",
        "--code-size",
        "16",
    ]
    assert main(["retrieval", "train", str(own_signs), "--out", str(tmp_path / "run"), *flags]) == 0
    assert uf.load_retriever(tmp_path / "run").checksum == retriever.checksum


def test_a_run_does_not_resume_with_other_captions(run, own_signs):
    table = own_signs / "captions.tsv"
    table.write_text(
        table.read_text("utf-8").replace("v61\tvalidation\t", "v61\tval\train "), "utf-8"
    )
    with pytest.raises(uf.InputError, match="v61"):
        uf.train_retrieval(own_signs, TINY, out=run, resume=True)


def test_pretrained_text_features_with_gaussians_and_transport(tmp_path):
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
    draws = np.asarray(_normal_draws(jax.random.key(0), 10_000, channels))
    np.testing.assert_allclose(draws.T @ draws / len(draws), np.eye(channels), atol=0.06)


def test_a_stored_run_still_gives_its_scores():
    expected = json.loads(STORED_RUN.with_suffix(".json").read_text("utf-8"))
    texts = expected["sentences"]
    scores = uf.load_retriever(STORED_RUN).score([perform(text) for text in texts], texts)
    np.testing.assert_allclose(scores, expected["scores"], atol=1e-5)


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
        (lambda: uf.RetrievalConfig(transport="samples"), "--gaussian"),
        (lambda: uf.RetrievalConfig(score="best"), "'best'"),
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
