"""TreeSampler beside TPE and random sampling: one fixed learner, equal time, test accuracy."""

from functools import partial
from pathlib import Path

import optuna
from ConfigSpace import ConfigurationSpace

from benchmarks import datasets, ledger
from nd_automl import NDObjective, TreeSampler

SECONDS = 5
CASES = [("letter", "stump"), ("soybean", "stump"), ("pendigits", "stump"), ("vowel", "logistic")]
SAMPLERS = {
    "TreeSampler": TreeSampler,
    "TPE": optuna.samplers.TPESampler,
    "random": optuna.samplers.RandomSampler,
}


def measure(name: str, learner: str, sampler: str, seed: int, folder: Path | None) -> dict:
    X, y = datasets.load(name, folder)
    train, test = datasets.holdout(y, seed)
    # Naming one setting keeps the learner at its defaults.
    space = ConfigurationSpace({"learner": [learner], f"{learner}:scaling": "standard"})
    objective = NDObjective(X.iloc[train], y[train], space=space, scoring="accuracy")
    study = optuna.create_study(
        direction="maximize",
        sampler=SAMPLERS[sampler](seed=seed),
        pruner=optuna.pruners.NopPruner(),
    )
    study.optimize(objective, timeout=SECONDS)
    model = objective.build(study.best_trial).fit(X.iloc[train], y[train])
    return {"trials": len(study.trials), "accuracy": round(model.score(X.iloc[test], y[test]), 4)}


def main() -> None:
    args = ledger.parser(__doc__).parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    book = ledger.Ledger(args.results / "samplers.jsonl")
    for seed in range(2):
        for name, learner in CASES:
            for sampler in SAMPLERS:
                run = partial(measure, name, learner, sampler, seed, args.data)
                book.once(run, dataset=name, learner=learner, sampler=sampler, seed=seed)


if __name__ == "__main__":
    main()
