import jax
import numpy as np
import ot
import pytest
from scipy.special import logsumexp, softmax

from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.retrieval.heads import Encoding
from usfgw_jax.retrieval.losses import contrastive_loss, symmetric_info_nce
from usfgw_jax.retrieval.scores import Tokens, token_scores, transport_scores
from usfgw_jax.runtime.devices import AXIS


def random_tokens(lengths, seed):
    """Padding holds codes like any others, so that it shows if it is not masked."""
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.5, 1, (len(lengths), 5)) * (np.arange(5) < np.array(lengths)[:, None])
    return Tokens(rng.normal(size=(len(lengths), 5, 3)), weights / weights.sum(1, keepdims=True))


def unpadded_pairs(videos, texts):
    """The cosines and both sides' weights, for each pair in turn."""
    for clips, clip_weights in zip(*videos, strict=True):
        for pieces, piece_weights in zip(*texts, strict=True):
            distances = ot.dist(clips[clip_weights > 0], pieces[piece_weights > 0], "cosine")
            yield 1 - distances, clip_weights[clip_weights > 0], piece_weights[piece_weights > 0]


VIDEOS, TEXTS = random_tokens([5, 1, 3, 4], seed=0), random_tokens([2, 5, 1, 3], seed=1)


def test_token_scores_follow_their_formula():
    expected = [
        clip_weights @ logsumexp(cosines / 0.1, axis=1, b=1 / len(piece_weights)) * 0.1 / 2
        + piece_weights @ logsumexp(cosines / 0.1, axis=0, b=1 / len(clip_weights)) * 0.1 / 2
        for cosines, clip_weights, piece_weights in unpadded_pairs(VIDEOS, TEXTS)
    ]
    np.testing.assert_allclose(jax.jit(token_scores)(VIDEOS, TEXTS)[0].ravel(), expected, atol=1e-5)


def test_attention_scores_follow_the_published_formula():
    expected = [
        (
            clip_weights @ np.sum(cosines * softmax(cosines / 0.07, axis=1), axis=1),
            piece_weights @ np.sum(cosines * softmax(cosines / 0.07, axis=0), axis=0),
        )
        for cosines, clip_weights, piece_weights in unpadded_pairs(VIDEOS, TEXTS)
    ]
    sides = jax.jit(token_scores, static_argnums=2)(VIDEOS, TEXTS, True).sides
    np.testing.assert_allclose(sides.reshape(2, -1).T, expected, atol=1e-5)


def test_transport_scores_agree_with_pot():
    expected = [
        np.sum(
            cosines * ot.sinkhorn(clip_weights, piece_weights, 1 - cosines, 0.1, numItermax=9999)
        )
        for cosines, clip_weights, piece_weights in unpadded_pairs(VIDEOS, TEXTS)
    ]
    scores, converged = jax.jit(transport_scores)(VIDEOS, TEXTS)
    assert converged.all()
    np.testing.assert_allclose(scores.ravel(), expected, atol=2e-3)  # marginals within 1e-3


def test_neither_a_shared_sentence_nor_filler_is_a_negative():
    sentences, real = np.array([0, 0, 1, 2]), np.array([True, True, True, False])
    losses = jax.jit(symmetric_info_nce)(np.zeros((4, 4)), sentences, real)
    np.testing.assert_allclose(losses[:3], np.log([2, 2, 3]), rtol=1e-6)


@pytest.mark.parametrize("config", [RetrievalConfig(), RetrievalConfig.paper()])
def test_the_loss_and_its_gradient_are_the_same_on_any_number_of_devices(config):
    videos = Encoding(VIDEOS, VIDEOS._replace(codes=VIDEOS.codes + 0.1))
    rest = Encoding(TEXTS, TEXTS), np.array([0, 1, 0, 2]), np.ones(4, bool)

    def loss(videos, devices):
        shares = jax.tree.map(lambda x: x.reshape(devices, -1, *x.shape[1:]), (videos, *rest))
        on_each = jax.vmap(lambda *share: contrastive_loss(config, *share).loss, axis_name=AXIS)
        return on_each(*shares).ravel() @ np.arange(1, 5)

    one, two = (jax.jit(jax.value_and_grad(loss), static_argnums=1)(videos, n) for n in (1, 2))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-4), one, two)
    assert np.any(one[1].transported.codes) == (config.transport != "none")
