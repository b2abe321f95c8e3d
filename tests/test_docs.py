"""The manual's examples run, its links lead somewhere, and what is generated is current."""

import inspect
import re
import subprocess
from pathlib import Path

import pytest
from support.jobs import TIMEOUT, cli, environment, python

import distlangevin
from distlangevin.studies.comparison.result import Comparison

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
TESTED_APART = "tutorial.md", "README.md", "recipes.md"  # below, in report/test_new_ranks.py and in test_workflows.py


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def named(pages):
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@pytest.mark.thorough
@named([page for page in PAGES if blocks(page, "python") and page.name not in TESTED_APART])
def test_python_examples(page, tmp_path):
    for name, text in re.findall(r"`(\S+\.toml)`:\n\n```toml\n(.*?)^```", page.read_text("utf-8"), re.S | re.M):
        (tmp_path / name).write_text(text)
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    done = python(None, "page.py", cwd=tmp_path, env={"MPLBACKEND": "agg"})
    assert done.returncode == 0, done.stderr


@named(PAGES)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_tutorial_from_an_empty_folder(tmp_path):
    page = ROOT / "docs/tutorial.md"
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    script = "\n".join([*blocks(page, "sh"), "python page.py"])
    options = {"cwd": tmp_path, "env": environment(MPLBACKEND="agg"), "timeout": TIMEOUT}
    done = subprocess.run(["sh", "-ec", script], text=True, capture_output=True, **options)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "first/report.html").exists()


def test_the_config_reference_is_current():
    assert cli(None, "keys").stdout == (ROOT / "docs/config.md").read_text("utf-8"), (
        "run: distlangevin keys > docs/config.md"
    )


def test_the_architecture_names_every_package():
    text = (ROOT / "docs/architecture.md").read_text("utf-8")
    paths = [path for path in (ROOT / "distlangevin").glob("[a-z]*") if path.suffix != ".typed"]
    packages = {f"{path.name}/" if path.is_dir() else path.name for path in paths}
    assert set(re.findall(r"`(\w+(?:/|\.py))`", text.partition("## Packages")[2].partition("\n## ")[0])) == packages


def test_editors_can_read_the_signatures_of_the_api():
    exported = [getattr(distlangevin, name) for name in distlangevin.__all__]
    methods = [each for owner in (distlangevin.Result, Comparison) for each in vars(owner).values()]
    functions = filter(inspect.isfunction, exported + methods)
    signatures = {function.__qualname__: inspect.signature(function) for function in functions}
    assert "config" in signatures["sweep"].parameters and "ax" in signatures["Result.plot"].parameters
