"""What the responses say of each model: of its values, and of how well it predicts people."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product

import numpy as np
from scipy.special import ndtr
from scipy.stats import norm

from perceptlab.circuits import Array
from perceptlab.protocols.fitting.alike import Alike, mixed
from perceptlab.protocols.fitting.group import Group, Posterior, may_be_alike
from perceptlab.protocols.fitting.model import Model
from perceptlab.protocols.fitting.people import Study
from perceptlab.protocols.fitting.sampling import (
    Sample,
    effective_size,
    extended,
    flat_prior,
    resampled,
)
from perceptlab.protocols.fitting.stages import Stages

# Each round has a most of batches, and ends sooner for a person with enough effective draws.
ALONE, IN_A_GROUP = [(48, 300)], [(5, 20), (5, 60), (8, 100), (8, 120)]
IF_ALIKE = 24, 200
SWEEPS_BETWEEN, SWEEPS_OF_A_FOLD, LAST_SWEEPS = 32, 48, 160
LEAST_SETTLED = 30  # effective draws, as the harmonic mean over people


@dataclass(frozen=True)
class Design:
    """How a study is fitted."""

    study: Study
    folds: int
    per_person: bool
    seed: int

    @property
    def is_group(self) -> bool:
        return len(self.study.parts) > 1 and not self.per_person

    @cached_property
    def fold_of(self) -> Array:
        """Of each person. People differ widely, so each fold gets good and poor learners."""
        people, rng = self.study.people, np.random.default_rng(self.seed)
        ranked = np.argsort([person.accuracy for person in people], kind="stable")
        strata = np.split(ranked, range(self.folds, len(people), self.folds))
        dealt = np.concatenate([rng.permutation(stratum) for stratum in strata])
        return np.asarray(dealt.argsort() % self.folds)

    @property
    def fits(self) -> list[Array]:
        """For the fit to all, and then that without each fold, whether each part is fitted."""
        folds = self.fold_of[[part.owner for part in self.study.parts]]
        return [folds != fold for fold in range(-1, self.folds if self.folds > 1 else 0)]


@dataclass(frozen=True, eq=False)
class Inferred:
    """One model's account of a study. A model with nothing to fit has no samples."""

    model: Model
    design: Design
    samples: list[Sample]  # of each part of the study
    posterior: Posterior | None  # of a group
    # Each person's log evidence, under the fit to all, and then under the fit without each fold.
    evidence: Array
    alike: Alike | None = None  # if the data allow that the group's people do not differ
    share_alike: float = 0

    @cached_property
    def weights(self) -> list[Array]:
        """Of the positions in each sample."""
        if self.posterior:
            return self.posterior.weights
        return [sample.weights(flat_prior(self.model)) for sample in self.samples]

    @property
    def seems_alike(self) -> bool:
        """Whether the group is explained better by people who do not differ."""
        return self.share_alike > 0.5

    @property
    def is_settled(self) -> bool:
        """Whether the samples are good enough for the estimates to be trusted."""
        errors = [1 / effective_size(weights) for weights in self.weights] or [0]
        error = np.mean(errors) if self.posterior else max(errors)
        if self.alike and self.seems_alike:
            error = max(1 / effective_size(s.weights(self.alike.prior)) for s in self.alike.samples)
        return bool(error < 1 / LEAST_SETTLED)

    @property
    def held_out(self) -> Array:
        """Each person's loss under the fit that was made without them."""
        people = np.arange(self.evidence.shape[1])
        if self.design.folds == 1:
            return np.full(len(people), np.nan)
        return np.asarray(-self.evidence[1 + self.design.fold_of, people])

    @property
    def scores(self) -> Array:
        """Each person's loss, in which a model gains nothing by being flexible."""
        if self.design.folds > 1:
            return self.held_out
        count = self.evidence.shape[1]
        # As in BIC, a group pays for the mean and the spread of each parameter.
        price = self.design.is_group * len(self.model.ranges) * np.log(count) / count
        return np.asarray(price - self.evidence[0])

    def drawn(self, part: int, count: int) -> Array:
        """Points from the posterior of one part of the study."""
        if not self.samples:
            return np.empty((1, 0))
        shared = int(self.share_alike * count)
        positions = resampled(self.samples[part].positions, self.weights[part], count - shared)
        if self.alike:
            condition = self.design.study.parts[part].condition
            positions = np.concatenate([positions, self.alike.drawn(condition, shared)])
        return np.asarray(ndtr(positions))


def _group(study: Study, samples: Sequence[Sample]) -> Group:
    return Group(samples, [part.condition for part in study.parts])


def _sampled(models: Sequence[Model], design: Design, stages: Stages) -> dict[Model, list[Sample]]:
    """In a group, each round samples where the rounds before it expect people to be."""
    parts, rounds = design.study.parts, IN_A_GROUP if design.is_group else ALONE
    samples: dict[Model, list[Sample]] = {}
    for round_, (batches, enough) in enumerate(rounds):
        calls = {}
        for model in models:
            priors = [flat_prior(model)] * len(design.study.conditions)
            if round_:
                group = _group(design.study, samples[model])
                posterior = group.posterior(SWEEPS_BETWEEN, [design.seed, round_])
                priors = [posterior.newcomer(condition) for condition in range(len(priors))]
            for number, (_, condition, person) in enumerate(parts):
                sample = samples[model][number] if round_ else None
                seed = [design.seed, round_, number]
                calls[model, number] = partial(
                    extended, model, [person], sample, priors[condition], batches, enough, seed
                )
        found = stages.results(f"Sampling, round {round_ + 1} of {len(rounds)}", calls, Sample)
        samples = {m: [found[m, n] for n in range(len(parts))] for m in models}
    return samples


def _inferred(model: Model, design: Design, samples: list[Sample]) -> Inferred:
    """So far its evidence is that of each part, and its people differ."""
    study, posterior = design.study, None
    if not samples:
        losses = model.losses([part.person for part in study.parts], np.empty(0))
        evidence = [-losses] * len(design.fits)
    elif design.is_group:
        group = _group(study, samples)
        posterior = group.posterior(LAST_SWEEPS, [design.seed])
        folds = (group.posterior(SWEEPS_OF_A_FOLD, [design.seed], own) for own in design.fits[1:])
        evidence = [fit.evidence for fit in (posterior, *folds)]
    else:
        evidence = [np.array([own.evidence(norm.logpdf(own.positions).sum(1)) for own in samples])]
    return Inferred(model, design, samples, posterior, np.array(evidence))


def _allowing_alike(accounts: Sequence[Inferred], stages: Stages) -> list[Inferred]:
    """Each account, mixed with that of people who are alike unless its data rule those out."""
    design, calls = accounts[0].design, {}
    conditions = range(len(design.study.conditions))
    doubtful = [own for own in accounts if own.posterior and may_be_alike(own.posterior.variances)]
    for account, condition in product(doubtful, conditions):
        people = [part.person for part in design.study.parts if part.condition == condition]
        model, seed = account.model, [design.seed, condition]
        calls[account, condition] = partial(
            extended, model, people, None, flat_prior(model), *IF_ALIKE, seed
        )
    found = stages.results("Sampling people who are alike", calls, Sample)
    return [
        _with_alike(own, [found[own, c] for c in conditions]) if own in doubtful else own
        for own in accounts
    ]


def _with_alike(account: Inferred, samples: list[Sample]) -> Inferred:
    """Each fold weighs the two accounts anew, without its held-out people."""
    assert account.posterior
    design, shares, evidence = account.design, [], []
    conditions = np.array([part.condition for part in design.study.parts])
    alike = Alike(samples, conditions, flat_prior(account.model))
    for fitted, if_differing in zip(design.fits, account.evidence, strict=True):
        share, mixture = mixed(alike.evidence(fitted), if_differing, fitted)
        shares.append(share)
        evidence.append(mixture)
    posterior = alike.mixed_into(account.posterior, shares[0], design.seed)
    return Inferred(
        account.model, design, account.samples, posterior, np.array(evidence), alike, shares[0]
    )


def _best_form(forms: Sequence[Inferred]) -> Inferred:
    """The form with the most evidence. Each fold chooses anew, without its held-out people."""
    evidence = np.array([form.evidence for form in forms])  # (form, fit, person)
    fits = np.arange(evidence.shape[1])
    is_fitted = forms[0].design.fold_of != fits[:, None] - 1
    chosen = (evidence * is_fitted).sum(axis=2).argmax(axis=0)
    return replace(forms[int(chosen[0])], evidence=evidence[chosen, fits])


def infer(models: Sequence[Model], design: Design, stages: Stages) -> list[Inferred]:
    """One account for each name among the `models`. Those that share a name are its forms."""
    samples = _sampled([model for model in models if model.ranges], design, stages)
    accounts = [_inferred(model, design, samples.get(model, [])) for model in models]
    owners, forms = [part.owner for part in design.study.parts], dict[str, list[Inferred]]()
    for account in _allowing_alike(accounts, stages):
        by_person = np.array([np.bincount(owners, row) for row in account.evidence])
        forms.setdefault(account.model.name, []).append(replace(account, evidence=by_person))
    return [_best_form(own) for own in forms.values()]
