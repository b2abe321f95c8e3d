"""Running studies by name, and writing their figures, numbers and verdicts."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from distlangevin.comm.channel import open_channel
from distlangevin.errors import InputError, nearest
from distlangevin.report.style import save_figure
from distlangevin.results.folder import Folder, new_folder, strict
from distlangevin.results.ownership import refuse_existing
from distlangevin.studies.reproduce import (
    barbells,
    consensus,
    descent_ascent,
    heavy_ball,
    mean_field,
    messages,
    search,
    underdamped,
)
from distlangevin.studies.reproduce.estimates import Estimate
from distlangevin.studies.reproduce.study import Claim, Findings, PaperStudy, Samples
from distlangevin.studies.reproduce.trials import Progress, sample

SEARCH = "kernel-search"
STUDIES: dict[str, Callable[[], PaperStudy]] = {
    "paper-figure-1": mean_field.study,
    "paper-figure-2": barbells.study,
    "paper-figure-3": consensus.study,
    "paper-figure-4": messages.study,
    "descent-ascent": descent_ascent.study,
    "heavy-ball": heavy_ball.study,
    "underdamped-gaussian": underdamped.study,
    SEARCH: search.study,
}
VERDICTS = "verdicts.csv"
SUFFIXES = "png", "pdf", "csv", "json"
FEWEST_SEEDS, MOST_SEEDS = 5, 2000


@dataclass(frozen=True)
class Reproduction:
    folder: Path
    claims: dict[str, Sequence[Claim]]  # by study


def reproduce(
    name: str | None = None,
    output: str | Path | None = None,
    *,
    seeds: int | None = None,
    ratios: Sequence[float] | None = None,
    loss_limit: float | None = None,
    overwrite: bool = False,
    comm: Any = None,
    progress: Progress | None = None,
) -> Reproduction:
    """Collective. Run one study or all of them, into `output` or a new folder under runs/.

    `seeds` replaces each study's own count. `ratios` and `loss_limit` steer the search over b/a.
    """
    studies = _chosen(name, seeds, {"ratios": ratios, "loss_limit": loss_limit})
    with open_channel(comm) as channel:
        folder = channel.on_root(lambda: _claim_folder(output, [*studies], overwrite))
    samples = sample(studies, comm, progress)
    with open_channel(comm) as channel:
        return channel.on_root(lambda: _write(folder, studies, samples))


def _chosen(name: str | None, seeds: int | None, search_options: Mapping[str, Any]) -> dict[str, PaperStudy]:
    options = {option: value for option, value in search_options.items() if value is not None}
    if name is not None and name not in STUDIES:
        raise InputError(f"There is no study {name!r}. {nearest(name, STUDIES)}")
    if options and name not in (None, SEARCH):
        raise InputError(f"--ratios and --loss-limit belong to {SEARCH}, and have no effect on {name}.")
    if seeds is not None and not FEWEST_SEEDS <= seeds <= MOST_SEEDS:
        raise InputError(f"--seeds must be from {FEWEST_SEEDS}, for an interval, to {MOST_SEEDS:,}.")
    names = [*STUDIES] if name is None else [name]
    studies = {each: search.study(**options) if each == SEARCH else STUDIES[each]() for each in names}
    return {each: replace(study, seeds=seeds or study.seeds) for each, study in studies.items()}


def _claim_folder(output: str | Path | None, names: list[str], overwrite: bool) -> Path:
    files = [VERDICTS, *(f"{name}.{suffix}" for name in names for suffix in SUFFIXES)]
    with closing(Folder(new_folder("reproduce") if output is None else Path(output))) as folder:
        if not overwrite and (taken := [file for file in files if (folder.path / file).exists()]):
            raise InputError(f"{output} already holds {taken[0]}. Add --overwrite, or choose another folder.")
        verdicts = folder.path / VERDICTS
        if not (verdicts.is_file() and verdicts.read_bytes().startswith(b"study,claim,measured,verdict,criteria")):
            refuse_existing(folder.path / file for file in files)
        return folder.path


def _write(path: Path, studies: Mapping[str, PaperStudy], samples: Mapping[str, Samples]) -> Reproduction:
    import pandas

    claims = {}
    with closing(Folder(path)) as folder:
        for name, study in studies.items():
            findings = study.conclude(samples[name])
            claims[name] = findings.claims
            save_figure(findings.figure, path / name)
            table = pandas.concat(pandas.DataFrame(part) for part in findings.tables)
            folder.write(f"{name}.csv", table.to_csv(index=False).encode())
            folder.write(f"{name}.json", json.dumps(_record(study, findings), indent=1).encode() + b"\n")
        rows = [
            {"study": name, "claim": claim.statement, "measured": claim.measured, "verdict": claim.verdict}
            | {"criteria": "; ".join(claim.checklist)}
            for name in claims
            for claim in claims[name]
        ]
        folder.write(VERDICTS, pandas.DataFrame(rows).to_csv(index=False).encode())
    return Reproduction(path, claims)


def _record(study: PaperStudy, findings: Findings) -> Any:
    def named(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: named(inner) for name, inner in value.items()}
        return value._asdict() if isinstance(value, Estimate) else value

    claims = [asdict(claim) | {"verdict": claim.verdict} for claim in findings.claims]
    return strict({"seeds": study.seeds, "claims": claims, "numbers": named(findings.numbers)})
