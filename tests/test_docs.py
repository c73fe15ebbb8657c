"""The examples in the docs run, and their links lead somewhere."""

import re
from importlib import import_module
from pathlib import Path

import pytest

from experiments.speed import page as speed_page
from experiments.speed import tables as speed_tables
from experiments.speed.timing import Row
from tools.installs import examples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for number, code in enumerate(examples(page), 1):
        exec(compile(code, f"{page.name}, example {number}", "exec"), names)
    if page.parent.name == "tutorials":
        assert (tmp_path / f"{page.stem}.png").exists()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("module", ["periodic_cm", "periodic_cm.io", "periodic_cm.spins", "periodic_cm.workflows"])
def test_api_reference_has_every_public_name(module):
    text = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs/api").glob("*.md"))
    assert set(import_module(module).__all__) <= set(re.findall(r"^::: .*\.(\w+)$", text, re.MULTILINE))


@pytest.mark.parametrize("page", [page for page in PAGES if page.parent.name == "tutorials"], ids=name_of)
def test_notebook_has_the_tutorials_code(page):
    nbformat, hooks = pytest.importorskip("nbformat"), pytest.importorskip("tools.site_hooks")
    notebook = nbformat.reads(hooks.notebook(page.read_text(encoding="utf-8")), 4)
    nbformat.validate(notebook)
    assert [cell.source + "\n" for cell in notebook.cells if cell.cell_type == "code"] == examples(page)


def test_speed_page_agrees_with_the_results():
    assert (ROOT / "docs/speed.md").read_text(encoding="utf-8") == speed_page.page_text()


def test_speed_page_has_only_the_sections_that_were_timed(tmp_path, monkeypatch):
    monkeypatch.setattr(speed_tables, "RESULTS", tmp_path)
    speed_tables.save("sites", [Row("one site", 2e-3, peer="SOAP", peer_seconds=6e-3)])
    text = speed_page.page_text()
    assert re.findall(r"^## (.*)", text, re.MULTILINE) == ["Sites"]
    assert "| one site | 2 ms | SOAP | 6 ms | 3× |" in text
