"""MkDocs hooks that make a site of pages which are written to be read on a git host too.

The README becomes the home page. Whatever a page links to outside docs/ is copied into the site, under repository/.
"""

import html
import posixpath
import re
from collections.abc import Callable
from pathlib import Path

import jupytext
from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
# A browser would offer to save these, so each is shown on a page.
_LANGUAGES = {".py": "python", "": "text"}
# A block of code is matched as a whole, so that nothing in it is taken for a link.
_LINK = re.compile(r"(?s:```.*?```)|\]\((?!\w+:)([^)#\s]+)")
_EQUATION = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def _place(path: Path) -> str:
    """Where a file or a folder of the repository stands in the site."""
    if path == ROOT / "README.md":
        return "index.md"
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    ending = "/index.md" if path.is_dir() else ".md" if path.suffix in _LANGUAGES else ""
    return f"repository/{path.relative_to(ROOT).as_posix()}{ending}"


def _markdown(path: Path) -> str:
    """A page as it is, a source file as a block of code, or a folder as a list of links."""
    if path.is_dir():
        return f"# {path.name}\n\n" + "".join(f"- [{file.name}]({file.name})\n" for file in sorted(path.glob("[!.]*")))
    text = path.read_text(encoding="utf-8")
    return text if path.suffix == ".md" else f"# {path.name}\n\n````{_LANGUAGES[path.suffix]}\n{text}````\n"


def _relinked(path: Path, include: Callable[[Path], None]) -> str:
    """A page with links that suit its place in the site. A dead link is left for MkDocs to report."""

    def link(found: re.Match[str]) -> str:
        target = found[1] and ((path if path.is_dir() else path.parent) / found[1]).resolve()
        if not target or not target.exists() or not target.is_relative_to(ROOT):
            return found[0]
        include(target)
        return "](" + posixpath.relpath(_place(target), posixpath.dirname(_place(path)) or ".")

    return _LINK.sub(link, _markdown(path))


def notebook(text: str) -> str:
    """A tutorial as a notebook. That draws its own figures, and is read away from the pages that it names."""
    text = re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", re.sub(r"(?m)^!\[.*\n\n", "", text))
    cells = jupytext.reads(text, "md")
    cells.metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    return jupytext.writes(cells, "ipynb")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the README, the notebooks, and all that the pages link to."""
    seen: set[Path] = set()

    def include(path: Path) -> None:
        if path in seen:
            return
        seen.add(path)
        if present := files.get_file_from_path(place := _place(path)):
            files.remove(present)
        if not place.endswith(".md"):
            files.append(File.generated(config, place, abs_src_path=str(path)))
            return
        text = _relinked(path, include)
        if path.parent == DOCS / "tutorials":
            files.append(File.generated(config, _place(path.with_suffix(".ipynb")), content=notebook(text)))
            text = text.replace("\n\n", f"\n\n[Download as a notebook]({path.stem}.ipynb){{download}}\n\n", 1)
        files.append(File.generated(config, place, content=text))

    for page in [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]:
        include(page)
    return files


def on_page_content(content: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Write equations as MathML, which browsers draw with no script, and drop the Sphinx roles of docstrings."""

    def equation(found: re.Match[str]) -> str:
        return convert(html.unescape(found[2]), display="block" if found[1] == "div" else "inline")

    return _EQUATION.sub(equation, content).replace(":class:<code>", "<code>")
