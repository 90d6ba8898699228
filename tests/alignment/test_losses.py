"""The losses against the paper's equations, written out in NumPy."""

import jax
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.losses import EncodedVideo, contrastive, cross_entropy, transport
from usfgw_jax.alignment.network import Network
from usfgw_jax.alignment.objective import Example, Objective
from usfgw_jax.errors import InputError
from usfgw_jax.transport.solution import Solution, Status

# Twelve steps and a set of three actions, both padded. The set is padded to the vocabulary's size,
# so that one compiled solver serves every test.
STEPS, SET, NEGATIVES = 12, [1, 4, 0], [2, 3, 5]
MASK = np.arange(16) < STEPS
PRIOR = np.float32([6, 4, 2, 0, 0, 0])


def encoded_video(gaussian=False):
    rng = np.random.default_rng(0)

    def codes(count):
        mean = np.float32(0.2 * rng.normal(size=(count, 3)))
        return (mean, np.float32(0.3 * rng.random((count, 3)))) if gaussian else mean

    actions, negatives = np.array([*SET, 0, 0, 0]), np.isin(range(6), NEGATIVES)
    return EncodedVideo(codes(16), MASK, codes(6), actions, PRIOR, negatives, None)


def objective_at(plan, video, actions, config):
    """Eq. 5 with exact marginals, or Eq. 3 with the first, unexpanded form of Eq. 2."""
    frames, vocabulary = (
        np.hstack(codes) if isinstance(codes, tuple) else codes
        for codes in (video.frame_codes, video.vocabulary_codes)
    )
    frames, words = frames[:STEPS], vocabulary[actions]
    order = config.order_weight * np.abs(np.subtract.outer(range(STEPS), range(STEPS))) / STEPS

    def compare(left, right, lag=0.0):
        if config.kernel == "cosine":
            return (1 - cdist(left, right, "cosine")) * np.exp(-lag / config.bandwidth)
        distances = cdist(left, right, "sqeuclidean") + lag
        return distances if config.kernel == "distance" else np.exp(-distances / config.bandwidth)

    across = compare(frames, words)
    k_v, k_w = compare(frames, frames, order), compare(words, words)
    if config.kernel == "distance":
        relations = np.einsum("ikjl,ij,kl", np.subtract.outer(k_v, k_w) ** 2, plan, plan) / 2
        return (1 - config.beta) * np.sum(plan * across) + config.beta * relations
    return -np.sum(plan * ((1 - config.beta) * across + config.beta * k_v @ plan @ k_w))


@pytest.mark.parametrize(
    ("kernel", "gaussian"), [("rbf", False), ("rbf", True), ("cosine", False), ("distance", False)]
)
def test_the_transport_loss_is_the_objective_at_a_good_plan(kernel, gaussian):
    video, config = encoded_video(gaussian), Config.paper(kernel=kernel, beta=0.4)
    value, solution = transport(video, config)
    plan = np.array(solution.plan)[:STEPS, :3]
    np.testing.assert_allclose(plan.sum(0), PRIOR[:3] / STEPS, atol=1e-2)
    assert value == pytest.approx(objective_at(plan, video, SET, config), rel=1e-4)
    blind_plan = np.outer(plan.sum(1), plan.sum(0))
    assert value < objective_at(blind_plan, video, SET, config) - 1e-2


def test_without_the_structure_term_it_is_the_best_assignment():
    video = encoded_video()
    slots = video.vocabulary_codes[np.repeat(SET, PRIOR[:3].astype(int))]
    cost = -np.exp(-cdist(video.frame_codes[:STEPS], slots, "sqeuclidean") / 0.1)
    value, _ = transport(video, Config.paper(beta=0.0, tol=1e-4))
    assert value == pytest.approx(cost[linear_sum_assignment(cost)].mean(), rel=1e-3)


def test_the_contrastive_loss_subtracts_the_distance_to_the_negatives():
    video, config = encoded_video(), Config.paper()
    value, _, negative = contrastive(video, config)
    plan = np.array(negative.plan)[:STEPS, NEGATIVES]
    np.testing.assert_allclose(plan.sum(0), 1 / 3, atol=1e-2)
    expected = float(transport(video, config)[0]) - objective_at(plan, video, NEGATIVES, config)
    assert value == pytest.approx(expected, abs=1e-5)


def test_a_set_of_every_action_has_nothing_to_subtract():
    video = encoded_video()._replace(negatives=np.zeros(6, bool))
    assert contrastive(video, Config.paper())[0] == transport(video, Config.paper())[0]


def test_loss_4_does_not_reward_codes_that_fly_apart():
    near, config = encoded_video(), Config.paper(kernel="distance")
    far = near._replace(
        frame_codes=99 * near.frame_codes, vocabulary_codes=99 * near.vocabulary_codes
    )
    assert transport(far, config)[0] > transport(near, config)[0] > 0


def test_negatives_are_refused_with_plain_distances():
    with pytest.raises(InputError, match="use loss='transport'"):
        contrastive(encoded_video(), Config.paper(kernel="distance"))


def test_cross_entropy_is_against_the_whole_vocabulary():
    chosen = np.arange(16) % 6
    video = encoded_video()._replace(targets=np.eye(6)[chosen] * MASK[:, None])
    scores = log_softmax(-cdist(video.frame_codes, video.vocabulary_codes, "sqeuclidean") / 2, 1)
    expected = -scores[range(STEPS), chosen[:STEPS]].mean()
    assert cross_entropy(video, Config(bandwidth=2.0)) == pytest.approx(expected, rel=1e-5)


def fixed_solution(log_plan):
    return Solution(*[None] * 7)._replace(log_plan=log_plan, status=np.int32(Status.MAX_ITERATIONS))


def apply_objective(loss):
    """The outcome for a set of actions 1, 4 and 5, the frames' errors, and the actions' logits."""
    config = Config.paper(gamma=3.0)
    network = Network.create(config, channels=4, vocabulary_size=6)
    rng = np.random.default_rng(0)
    shapes = jax.eval_shape(network.init, 0)
    params = jax.tree.map(lambda x: np.float32(0.3 * rng.normal(size=x.shape)), shapes)
    steps = np.float32(rng.normal(size=(16, 4)))
    example = Example(steps, MASK, np.array([1, 4, 5, 0]), np.arange(4) < 3, None)

    def run(params):
        objective = Objective(config, network, loss, background=0)
        return (
            objective(params, example, {"lengths": np.ones(4)}, jax.random.key(0)),
            network.decode_frames(params, network.encode_frames(params, steps, MASK)) - steps,
            network.decode_actions(params, network.encode_vocabulary(params)),
        )

    return jax.tree.map(np.array, jax.jit(run)(params))


def test_the_objective_adds_reconstruction_and_records_the_lengths():
    # Nine real steps choose the first action and three the second. Only padding chooses the third.
    solution = fixed_solution(np.eye(4)[np.repeat([0, 1, 2], [9, 3, 4])])
    outcome, errors, logits = apply_objective(
        lambda video, config: (video.negatives @ 2.0 ** np.arange(6), solution)
    )
    assert outcome.metrics["alignment"] == 4 + 8  # actions 2 and 3, but not the background
    reconstruction = (
        np.mean(errors[:STEPS] ** 2) - log_softmax(logits, 1).diagonal()[[1, 4, 5]].mean()
    )
    assert outcome.loss == pytest.approx(reconstruction + 3 * 12, abs=1e-4)
    assert outcome.metrics["unconverged"] == 1
    assert outcome.rows["lengths"].tolist() == [9, 3, 1, 0]


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (None, "one number"),
        (np.zeros(16), "one number"),
        ((0.0, {"metric": 1.0}), "one number"),
        ((0.0, fixed_solution(np.zeros((16, 6)))), "the video's own set"),
    ],
)
def test_a_loss_that_returns_something_else_is_refused(result, message):
    with pytest.raises(InputError, match=message):
        apply_objective(lambda video, config: result)
