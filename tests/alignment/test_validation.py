"""A run knows, without frame labels, whether it has learnt anything."""

from dataclasses import replace

import numpy as np
import pytest

import usfgw_jax as uf
from tests.alignment.cases import dataset_of, random_orders, videos_of, warm_start
from usfgw_jax.alignment.pipeline.labels import Labels
from usfgw_jax.alignment.pipeline.validation import validate

ORDERS = random_orders()
FEATURES, _ = videos_of(ORDERS, (10, 20))


def validated(orders, config):
    dataset = dataset_of(FEATURES, orders)
    scores = warm_start(dataset, config)["set_scores"]
    return validate(Labels.of(dataset, config.supervision), scores, dataset.vocabulary)


def test_true_sets_agree_with_their_predictions(quick, aligner):
    found = validated(ORDERS, quick)
    assert found.learned and found.agreement > 0.8 and found.chance < 0.5
    assert all(own["agreement"] > own["chance"] + 0.3 for own in found.by_action.values())
    assert aligner.validation.learned
    assert list(aligner.validation.by_action) == list(aligner.vocabulary[1:])


@pytest.mark.parametrize("supervision", ["set", "transcript"])
@pytest.mark.parametrize("seed", range(5))
def test_shuffled_sets_teach_nothing(quick, seed, supervision):
    shuffled = np.random.default_rng(seed).permutation(ORDERS).tolist()
    assert not validated(shuffled, replace(quick, supervision=supervision)).learned


def labels_of(sets, given="set"):
    dataset = uf.Dataset.from_arrays([np.zeros((9, 2))] * len(sets), transcripts=map(list, sets))
    return Labels.of(dataset, given), dataset.vocabulary


def test_the_figures_are_jaccard_indices():
    labels, vocabulary = labels_of(["a", "ab", "c", ""])
    scores = np.array([[9, 3, 2, 1], [9, 3, 1, 2], [9, 1, 3, 2], [9, 1, 2, 3]])  # a, ac, b
    found = validate(labels, scores, vocabulary)
    assert found.agreement == pytest.approx((1 + 1 / 3 + 0) / 3)
    assert [own["agreement"] for own in found.by_action.values()] == [1, 0, 0]
    assert found.chance == pytest.approx((2 / 3 + 5 / 9 + 0) / 3, abs=0.05)


@pytest.mark.parametrize("sets", [["ab", "ba", "ab"], ["ab", "b", "a"]])
def test_sets_that_are_alike_or_few_prove_nothing(sets):
    scores, (labels, vocabulary) = np.eye(3), labels_of(sets)
    assert not validate(labels, scores, vocabulary).learned
    assert validate(labels_of(sets, "transcript")[0], scores, vocabulary) is None
