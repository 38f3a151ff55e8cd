import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from sparse_lspi import Transitions, collect
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.play.collection import Collector
from sparse_lspi.data.play.policies import RandomPolicy


def poles(mode=None):
    if mode is None:
        return gymnasium.make("CartPole-v1")
    return gymnasium.make_vec("CartPole-v1", 4, "sync", {"autoreset_mode": mode})


def random_collector(env):
    actions = Actions(gymnasium.spaces.Discrete(2))
    return Collector(env, actions, 0), RandomPolicy(actions, np.random.default_rng(0))


def true_following(batch):
    """No continuous state is met twice."""
    row_of = {state.tobytes(): row for row, state in enumerate(batch.observations)}
    return [row_of.get(state.tobytes(), -1) for state in batch.next_observations]


def bare(batch):
    return Transitions(
        batch.observations, batch.actions, batch.rewards, batch.next_observations, batch.terminated
    )


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_episodes_go_on_from_batch_to_batch_until_a_restart(mode):
    (collector, policy), batches = random_collector(poles(mode)), []
    for cut in (False, False, True, False):
        collector.run(policy, 100)
        batches.append(collector.take())
        if cut:
            collector.restart(5)
    batch = Transitions.concatenate([Transitions.concatenate(batches[:2]), *batches[2:]])
    assert batch.following.tolist() == true_following(batch)
    assert set(batch.starts) == set(range(len(batch))) - set(batch.following)
    whole = [rows for rows in batch.episode_rows() if batch.terminated[rows[-1]]]
    assert sorted(map(len, whole)) == sorted(collector.returns)


@pytest.mark.parametrize("mode", [None, AutoresetMode.NEXT_STEP])
@pytest.mark.parametrize("shuffled", [False, True])
def test_plain_arrays_give_the_same_episodes(mode, shuffled):
    batch = collect(poles(mode), 400, seed=0)
    if shuffled:
        batch = batch[np.random.default_rng(0).permutation(len(batch))]
    assert bare(batch).following.tolist() == batch.following.tolist() == true_following(batch)
    assert bare(batch).episode_steps.tolist() == batch.episode_steps.tolist()
    assert bare(batch).episodes.tolist() == batch.episodes.tolist()


def test_states_that_recur_never_link_rows_in_a_circle():
    here, there = np.random.default_rng(0).integers(3, size=(2, 200))
    batch = Transitions(here, 0 * here, here, there, 0 * here)
    linked = batch.following >= 0
    assert (here[batch.following[linked]] == there[linked]).all()
    assert len(batch.starts) == np.count_nonzero(~linked) < 20


def test_a_selection_keeps_episodes_but_not_links_across_gaps():
    batch = Transitions(range(6), [0] * 6, [0] * 6, range(1, 7), [0, 0, 0, 1, 0, 0])[[1, 3, 4, 5]]
    assert batch.episodes.tolist() == [0, 0, 1, 1]
    assert (batch.following.tolist(), batch.starts.tolist()) == ([-1, -1, 3, -1], [2])
    assert batch[:0].episode_rows() == []


def test_two_runs_with_one_seed_stay_apart():
    batch = collect("CartPole-v1", 50, seed=0)
    twice = Transitions.concatenate([batch, batch])
    assert twice.following[:50].tolist() == batch.following.tolist()
    assert twice.episodes[50:].tolist() == (batch.episodes + len(batch.starts)).tolist()


def test_next_observations_come_from_the_following_rows_of_the_same_episode():
    batch = Transitions(
        observations=[10, 20, 11, 21, 12],
        actions=[0] * 5,
        rewards=[0, 0, 0, 1, 0],
        next_observations=None,
        terminated=[0, 0, 0, 1, 0],
        action_masks=[[1, 1], [1, 1], [1, 0], [1, 1], [0, 1]],
        episode_ids=list("ababa"),
    )
    assert batch.observations.tolist() == [10, 20, 11, 21]
    assert batch.next_observations[:3].tolist() == [11, 21, 12]
    assert batch.truncated.tolist() == [False, False, True, False]
    assert batch.next_action_masks.tolist() == [[1, 0], [1, 1], [0, 1], [1, 1]]


def test_a_log_in_which_no_next_observation_is_known_is_refused():
    with pytest.raises(ValueError, match="pass next_observations"):
        Transitions([0, 1], [0, 0], [0, 0], None, [0, 0], [1, 1])


@pytest.mark.parametrize("mode", [None, AutoresetMode.NEXT_STEP])
@pytest.mark.parametrize("touched", [False, True])
def test_a_lent_environment_restarts_only_if_it_was_used(mode, touched):
    collector, policy = random_collector(env := poles(mode))
    collector.run(policy, 4)
    with collector.lent():
        if touched:
            env.step(env.action_space.sample())
    collector.run(policy, 4)
    batch = collector.take()
    assert len(batch.starts) == collector.lanes * (1 + touched)
    assert batch.following.tolist() == true_following(batch)
    assert "step" not in vars(env.unwrapped)


def test_a_batch_is_its_arrays_whatever_has_been_asked_of_it():
    batch = collect("CartPole-v1", 30, seed=0)
    following = batch.following.tolist()
    for same in (Transitions(**vars(batch)), pickle.loads(pickle.dumps(batch))):
        assert same.following.tolist() == following
