import json
import os
from dataclasses import replace

import jax
import numpy as np
import pytest

import usfgw_jax as uf
from tests.retrieval.signs import HOLD, TINY, WORDS, perform, sentences
from tests.video.samples import plain, render, write_tiny_model
from usfgw_jax.cli.main import main
from usfgw_jax.retrieval.embedder import BLOCK, Embedder

QUERY = sentences(90)[75]  # the caption of v75


def best(retriever, dataset):
    return uf.SearchIndex(retriever, dataset).find_videos(QUERY, top=1)[0]


@pytest.fixture
def encoded(monkeypatch):
    """The sizes of the blocks of videos that have been encoded."""
    sizes, videos = [], Embedder.videos
    monkeypatch.setattr(Embedder, "videos", lambda *a: sizes.append(len(a[1])) or videos(*a))
    return sizes


def test_both_directions_give_the_scores_of_evaluation(retriever, signs):
    index = uf.SearchIndex(retriever, signs)
    frames = [video.features.read() for video in index.videos]
    scores = retriever.score(frames, [video.text for video in index.videos])
    videos, captions = index.find_videos(QUERY), index.find_sentences(frames[75])
    assert (videos[0].video, captions[0].caption) == ("v75", QUERY)
    for matches, expected in (videos, scores[:, 75]), (captions, scores[75]):
        np.testing.assert_allclose([m.score for m in matches], -np.sort(-expected)[:5], atol=1e-5)


def test_a_score_does_not_depend_on_its_neighbours(retriever):
    texts = sentences(BLOCK + 2)
    videos = [perform(text) for text in texts]
    together = retriever.score(videos, [" ".join(texts[:9]), *texts])
    for at in 3, BLOCK + 1:
        alone = retriever.score([videos[at]], [texts[at]])
        assert alone.item() == pytest.approx(together[at, at + 1], abs=1e-5)


@pytest.mark.parametrize("slowness", [1, 5])
def test_words_go_to_the_frames_in_which_they_are_signed(retriever, slowness):
    sentence = "snow 雨 north облако"
    videos = uf.captioned_videos([perform(sentence).repeat(slowness, axis=0)], [""])
    [match] = uf.SearchIndex(retriever, videos).find_videos(sentence)
    assert [span.word for span in match.words] == sentence.split()
    assert [(span.start + span.end) // 2 // (HOLD * slowness) for span in match.words] == [
        0,
        1,
        2,
        3,
    ]
    assert all(span.end - span.start <= 1.5 * HOLD * slowness for span in match.words)


def test_an_unknown_word_changes_nothing(retriever, signs):
    index = uf.SearchIndex(retriever, signs)
    assert index.find_videos(f"ქარი {QUERY}") == index.find_videos(QUERY)


def test_a_video_of_one_frame_can_be_found(retriever):
    videos = uf.captioned_videos([perform("rain")[:1], perform("wind")[:1]], ["", ""])
    match = uf.SearchIndex(retriever, videos).find_videos("wind")[0]
    assert (match.video, match.words[0].start, match.words[0].end) == ("train_1", 0, 1)


def test_a_collection_is_encoded_once(retriever, signs, encoded):
    assert best(retriever, signs) == best(retriever, signs)
    assert encoded.count(90) == 1


def test_a_changed_file_is_noticed_even_at_the_same_size_and_date(retriever, own_signs, cache):
    assert best(retriever, own_signs).video == "v75"
    path = own_signs / "features" / "v75.npy"
    before = path.stat()
    np.save(path, -np.load(path))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert best(retriever, own_signs).video != "v75"
    assert len(list(cache.rglob("*.safetensors"))) == 1


def test_a_changed_caption_is_noticed(retriever, own_signs):
    table, frames = own_signs / "captions.tsv", perform(QUERY)
    assert uf.SearchIndex(retriever, own_signs).find_sentences(frames)[0].video == "v75"
    table.write_text(table.read_text("utf-8").replace(f"\t{QUERY}\n", "\tzzz\n"), "utf-8")
    match = uf.SearchIndex(retriever, own_signs).find_sentences(frames)[0]
    assert match.score == pytest.approx(retriever.score([frames], [match.caption]).item(), abs=1e-5)


def test_another_model_does_not_use_the_first_one_s_codes(retriever, signs):
    best(retriever, signs)
    params = jax.tree.map(np.negative, retriever.embedder.params)
    other = replace(retriever, embedder=replace(retriever.embedder, params=params))
    in_memory = uf.SearchIndex(other, signs).videos
    assert best(other, signs) == best(other, in_memory)


def test_damaged_codes_are_made_again(retriever, signs, cache):
    expected = best(retriever, signs)
    [path] = cache.rglob("*.safetensors")
    path.write_bytes(path.read_bytes()[:-100])
    assert best(retriever, signs) == expected


def test_features_of_another_extractor_are_refused(retriever, own_signs):
    def trained_on(extractor, fps):
        origin = replace(retriever.origin, extractor=extractor, fps=fps)
        return replace(retriever, trained_on=origin)

    (own_signs / "dataset.toml").write_text('extractor = "b/second@2"\nfps = 5')
    with pytest.raises(uf.InputError, match="b/second"):
        uf.SearchIndex(trained_on("a/first@1", 5), own_signs)
    with pytest.raises(uf.InputError, match="5 frames a second, but the run learnt from 2"):
        uf.SearchIndex(trained_on("b/second@2", 2), own_signs)


def test_a_video_file_finds_its_caption(tmp_path, capsys):
    colours = dict(zip(WORDS, np.random.default_rng(0).integers(256, size=(10, 3)), strict=True))

    def film(path, sentence):
        return render(path, [plain(colours[w]) for w in sentence.split() for _ in range(HOLD)])

    texts, dataset = sentences(24), tmp_path / "films"
    for number, text in enumerate(texts):
        film(dataset / "videos" / f"v{number}.mp4", text)
    rows = [f"v{number}.mp4\ttrain\t{text}" for number, text in enumerate(texts)]
    (dataset / "captions.tsv").write_text("\n".join(["id\tsplit\ttext", *rows]), "utf-8")
    uf.extract([dataset / "videos"], dataset, model=write_tiny_model(tmp_path / "model"), fps=10)
    uf.train_retrieval(dataset, TINY, out=tmp_path / "run")

    query = film(tmp_path / "query.mkv", texts[7])
    arguments = tmp_path / "run", dataset, "--video", query, "--json"
    assert main(["retrieval", "search", *map(str, arguments)]) == 0
    assert json.loads(capsys.readouterr().out)[0]["caption"] == texts[7]


def test_the_commands_print_their_results(run, signs, capsys, caplog):
    def output(command, *arguments):
        assert main(["retrieval", command, str(run), str(signs), *map(str, arguments)]) == 0
        return capsys.readouterr().out

    metrics = json.loads(output("evaluate", "--json"))
    assert f"{100 * metrics['v2t_r@1']:.1f}" in output("evaluate").splitlines()[2]
    lines = output("search", f"{QUERY} ქარი", "--top", 2).splitlines()
    assert (len(lines), lines[0].split()[2]) == (4, "v75")
    assert lines[1].startswith(f"   frames: {QUERY.split()[0]} ")
    assert "ქარი" in caplog.text
    for video in "v75", signs / "features" / "v75.npy":
        assert json.loads(output("search", "--video", video, "--json"))[0]["caption"] == QUERY


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give one query"),
        (["?!"], "has no words"),
        (["ქარი"], "letters of 'ქარი'"),
        (["rain", "--top", "0"], "at least 1"),
        (["--video", "v99"], "v99: no such file"),
        (["--video", "clip.mp4"], "usfgw extract"),
    ],
)
def test_a_bad_query_gets_its_cause(run, signs, capsys, arguments, message):
    assert main(["retrieval", "search", str(run), str(signs), *arguments]) == 2
    assert message in capsys.readouterr().err
