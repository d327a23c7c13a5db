"""Whether a fit's intervals and verdicts can be trusted. `benchmarks/fitting.py` does more."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from benchmarks.fitting import FEATURES, SOURCES, six_types
from scipy.special import betaln, logsumexp, ndtr, ndtri

from perceptlab.circuits.baselines import Prototype
from perceptlab.protocols import Power, ProtocolError, power
from perceptlab.protocols.fitting.estimates import estimates, spread
from perceptlab.protocols.fitting.inference import Design, Inferred, infer
from perceptlab.protocols.fitting.model import Model
from perceptlab.protocols.fitting.options import PowerOptions
from perceptlab.protocols.fitting.people import Person, Study
from perceptlab.protocols.fitting.power import people_needed, simulated_study
from perceptlab.protocols.fitting.problem import problem_of
from perceptlab.protocols.fitting.ranges import Range
from perceptlab.protocols.fitting.ranking import standings
from perceptlab.protocols.fitting.search import Surface, search
from perceptlab.protocols.fitting.stages import Stages


class Coin(Model):
    """Answers 1 with a probability `p`, whatever `idle` is."""

    name = "coin"

    def __init__(self, name="coin"):
        self.name, self.ranges = name, {"p": Range(0, 1), "idle": Range(0, 1)}
        self.first_guess = {"p": 0.5, "idle": 0.5}

    def chance(self, values):
        return values["p"]

    def replay(self, person, points):
        ones = np.array([self.chance(values) for values in points])
        return np.stack([1 - ones, ones], axis=1)[:, None, None].repeat(len(person.order), axis=2)


def tossing(heads, trials=40, folds=1, per_person=False):
    people = []
    for name, (count, length) in enumerate(np.broadcast(heads, trials)):
        zeros, responses = np.zeros(length, int), (np.arange(length) < count).astype(int)
        trial_arrays = zeros, zeros == 0, responses, zeros, zeros, zeros > 0
        people.append(Person(str(name), None, None, np.array([[0, 1]]), *trial_arrays))
    return Design(Study(people, ["0", "1"], [("", "")], [""]), folds, per_person, 0)


def test_one_persons_interval_and_evidence_are_the_exact_ones():
    from scipy.stats import beta

    (found,) = infer([Coin()], tossing([30]), Stages())
    assert found.scores[0] == pytest.approx(-betaln(31, 11), abs=0.1)
    p, idle = estimates(found.model, found.drawn(0, 2000))
    assert p[1:4] == pytest.approx(beta.ppf([0.5, 0.025, 0.975], 31, 11), abs=0.015)
    assert idle[2:] == (0, 1, "not identified") and found.is_settled


class Leaning(Coin):
    """Its outputs are 1 - `p` and `p`, and its choice rule has a bias."""

    def __init__(self):
        self.ranges = {"p": Range(0, 1), "bias.1": Range.of("bias.1", (0.1, 10))}
        self.chooser = Prototype(gamma=1, bias={"0": 1, "1": 1})


def test_variants_of_the_choice_rule_leave_the_posterior_that_of_quadrature():
    model, places = Leaning(), (np.arange(600) + 0.5) / 600
    odds = np.outer(places / (1 - places), model.ranges["bias.1"].values(places))
    logs = 380 * np.log(odds) - 400 * np.log1p(odds)
    (found,) = infer([model], tossing([380], 400), Stages())
    assert model.choosing == ["bias.1"]
    assert found.scores[0] == pytest.approx(np.log(logs.size) - logsumexp(logs), abs=0.15)
    shares = np.exp(logs - logsumexp(logs))
    exact = [places @ shares.sum(axis=1), places @ shares.sum(axis=0)]
    assert found.drawn(0, 2000).mean(axis=0) == pytest.approx(exact, abs=0.03)


def test_a_groups_interval_is_that_of_quadrature():
    heads = np.array([12, 20, 25, 28, 31, 33, 36, 39])
    (found,) = infer([Coin()], tossing(heads), Stages())
    means, deviations = np.linspace(-1, 2, 121), np.geomspace(0.1, 4, 60)
    steps = ndtri((np.arange(200) + 0.5) / 200)
    chances = ndtr(means[:, None, None] + deviations[:, None] * steps).clip(1e-9, 1 - 1e-9)
    logs = sum(logsumexp(k * np.log(chances) + (40 - k) * np.log1p(-chances), 2) for k in heads)
    logs += -(means[:, None] ** 2) / 2 - 2 * np.log(deviations) - 0.25 / deviations**2
    shares = np.exp(logsumexp(logs, 1) - logsumexp(logs))
    exact = ndtr(np.interp([0.5, 0.025, 0.975], shares.cumsum() - shares / 2, means))
    draws = found.posterior.means[:, 0]
    p, idle = estimates(found.model, ndtr(draws))
    assert p[1:4] == pytest.approx(exact, abs=0.015) and idle.warning == "not identified"
    apart = spread(Range(0, 1), draws[:, 0], found.posterior.variances[:, 0])
    assert 0 < apart["spread_low"] < (heads / 40).std() < apart["spread_high"]


def test_people_who_are_alike_may_have_no_spread_and_predict_each_other_as_one_coin():
    (found,) = infer([Coin()], tossing([28] * 8, folds=8), Stages())
    as_one = betaln(1 + 7 * 28, 1 + 7 * 12) - betaln(1 + 8 * 28, 1 + 8 * 12)
    assert -found.alike.evidence(np.arange(8) > 0)[0] == pytest.approx(as_one, abs=0.01)
    assert found.seems_alike and found.held_out == pytest.approx([as_one] * 8, abs=0.1)
    assert not infer([Coin()], tossing([12, 20, 28, 36] * 2), Stages())[0].seems_alike
    means, variances, *_ = found.posterior
    assert spread(Range(0, 1), means[:, 0, 0], variances[:, 0])["spread_low"] == 0


def test_a_held_out_person_has_no_say_in_their_own_prediction():
    """Five people always answer 1. Were the sixth among the fitted, their 0s would be expected."""
    design = tossing([39] * 5 + [1], folds=6)
    (found,) = infer([Coin()], design, Stages())
    assert found.held_out[5] > -found.evidence[0, 5] + 4
    assert found.held_out[0] == pytest.approx(-found.evidence[0, 0], abs=1)


def verdicts(losses, trials):
    design = tossing([0] * len(trials), trials, folds=len(trials))
    accounts = [
        Inferred(Coin(name), design, [], None, -np.tile(own, (len(trials) + 1, 1)))
        for name, own in losses.items()
    ]
    return {row.model: row for row in standings(accounts)}


def test_no_winner_is_named_that_the_data_cannot_tell_from_the_next():
    base, trials = np.array([20.0, 30, 25, 22]), [40] * 4
    for gaps in (1e-5, np.array([30, -10, 5, -8])):  # too small, and too uneven
        found = verdicts({"a": base, "b": base + gaps, "c": base + 5}, trials)
        assert [row.verdict for row in found.values()] == ["tied", "tied", "worse"]
    assert verdicts({"a": base, "b": base * 1.1}, trials)["a"].verdict == "best"


def test_wide_ranges_alone_do_not_make_a_model_lose_on_one_person():
    wide, narrow = Coin("wide"), Coin("narrow")
    narrow.ranges["p"] = Range(0.985, 0.99)
    first, second = standings(infer([wide, narrow], tossing([199], 200), Stages()))
    assert first.model == "narrow" and second.behind * 200 > 3 and second.verdict == "tied"


def test_a_small_steady_gap_without_a_better_likelihood_names_no_winner():
    (plain,) = infer([Coin()], tossing([14, 20, 26, 32] * 4, folds=2), Stages())
    for gap, verdict in ((0.5, "tied"), (1.5, "worse")):
        burdened = replace(plain, evidence=plain.evidence - gap * np.linspace(0.9, 1.1, 16))
        _, second = standings([plain, burdened])
        assert second.ci_low > 0 and second.verdict == verdict


def test_every_response_counts_alike_in_the_ranking_and_in_the_gap():
    """Person by person, b is better on average. Response by response, a is."""
    found = verdicts({"a": [100.0, 5, 5], "b": [110.0, 3, 3]}, [200, 10, 10])
    assert list(found) == ["a", "b"] and found["b"].behind == pytest.approx(6 / 220)
    assert found["b"].ci_low + found["b"].ci_high == pytest.approx(2 * 6 / 220)


class TwoHills(Coin):
    def chance(self, values):
        low, high = (np.exp(-(((values["p"] - top) / 0.15) ** 2)) for top in (0.25, 0.8))
        return 0.5 + 0.1 * low + 0.4 * high


class Ripples(Coin):
    def chance(self, values):
        return 0.5 + 0.2 * values["p"] + 0.2 * np.sin(60 * values["p"])


def test_hops_leave_a_poor_optimum_and_only_agreeing_climbs_have_settled():
    surface = Surface(TwoHills(), tossing([39]).study.people)
    for seed in range(3):
        (found,) = search({0: (surface, np.array([0.2, 0.5]))}, 1, seed, Stages()).values()
        assert found.point[0] == pytest.approx(0.8, abs=0.02)
    for model, agrees in ((Coin(), True), (Ripples(), False)):
        surface = Surface(model, tossing([30 if agrees else 40]).study.people)
        assert search({0: (surface, np.full(2, 0.5))}, 6, 0, Stages())[0].is_settled == agrees


def test_a_large_study_is_searched_on_a_few_and_ends_at_the_optimum_of_all():
    heads = np.random.default_rng(0).binomial(500, np.linspace(0.55, 0.9, 20) ** 3)
    surface = Surface(Coin(), tossing(heads, 500).study.people)
    assert surface.of_a_few(6) is not surface is surface.of_a_few(11)
    (found,) = search({0: (surface, np.full(2, 0.5))}, 6, 0, Stages()).values()
    assert found.is_settled and found.point[0] == pytest.approx(heads.mean() / 500, abs=0.001)
    surface = Surface(TwoHills(), tossing([490] * 20, 500).study.people)
    (found,) = search({0: (surface, np.array([0.2, 0.5]))}, 6, 0, Stages()).values()
    assert not found.is_settled and found.point[0] == pytest.approx(0.8, abs=0.02)


def test_the_model_that_made_the_responses_wins_and_its_intervals_cover():
    """To be quick, the circuit has few free parameters, and each rival shows what sets it apart."""
    few = {"free": ["sensitivity", "gamma"], "settings": {"attend": "dimensions"}}
    options = PowerOptions(features=FEATURES, rivals=SOURCES[1:], **few)
    problem, covered = problem_of(six_types(6), options), []
    circuit, exemplar, alcove = problem.models
    attentive = {"sensitivity": 2, "rate": 0.03, "attention_rate": 3, "temperature": 0.2}
    own = {circuit: {}, exemplar: {"forgetting": 0.2, "gamma": 4}, alcove: attentive}
    for seed, (model, values) in enumerate(own.items()):
        truth = model.first_guess | values
        group = simulated_study(problem.models, problem.study, 0.1, model, truth, 6, [seed])
        assert group.first == model.name
        alone = [
            simulated_study([model], problem.study, 0, model, truth, 1, [seed, n]) for n in (1, 2)
        ]
        for found in (group, *alone):
            covered += [low <= truth[n] <= high for n, (_, low, high) in found.intervals.items()]
    assert len(covered) == 51 and np.mean(covered) >= 0.9


def test_power_draws_resumes_and_grows(perceptlab, computed):
    plan = six_types(1, blocks=5)
    for stimulus in plan["stimulus"].unique():
        stimulus.save(f"{stimulus.name}.png")
    plan["stimulus"] = [f"{stimulus.name}.png" for stimulus in plan["stimulus"]]
    plan.to_csv("plan.csv", index=False)
    words = "power", "plan.csv", "--free", "gamma", "--rivals", "guessing", "--jobs", 1
    words += "--people", "1,4", "--truth", "gamma=2", "--out", "out", "--set", "attend=dimensions"
    ran = perceptlab(*words, "--repeats", 1)
    assert ran.status == 0 and "With 1 person or more" in ran.out, ran.err
    computed.clear()
    assert perceptlab(*words, "--repeats", 2).status == 0
    assert computed == [1, 2, 3]  # a spot check, and the two new studies
    wins, recovery = Power("out").wins, Power("out").recovery.set_index("people")
    assert list(wins["people"]) == [1, 4] and list(wins["wins"]) == [1, 1]
    assert list(recovery["true"]) == [2, 2] and recovery["covered"].mean() >= 0.75
    page = Path("out/report.html").read_text("utf-8")
    assert '<img alt="wins"' in page and '<img alt="recovery"' in page
    assert "--people 1,4" in page
    assert "its spread is 0.3" in perceptlab(*words, "--repeats", 2, "--spread", 0).err
    assert "different experiment" in perceptlab("fit", *words[1:8], *words[10:]).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"people": "4,0"}, "people"),
        ({"truth": {"alcove.gamma": 2}}, "gamma is not free"),
        ({"folds": 2}, "takes no folds"),
    ],
)
def test_power_refuses_bad_options(options, message, tmp_path):
    with pytest.raises(ProtocolError, match=message):
        power(six_types(1, blocks=1), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_coming_first_is_not_enough_people_for_a_verdict():
    rows = [
        {"simulated_from": "alcove", "people": people, "wins": 1, "named": named}
        for people, named in ((2, 0), (4, 0.9), (8, 0.5), (16, 0.8))
    ]
    assert people_needed(rows, "wins", "came first").startswith("With 2 people or more")
    assert people_needed(rows, "named", "was named").startswith("With 16 people or more")
    assert people_needed(rows[:3], "named", "was named").startswith("Even with 8 people")
