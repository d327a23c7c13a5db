"""MkDocs hooks that let one set of Markdown files serve both the repository and the site.

They add the README, the changelog, the Python reference and every linked source file as pages, and
point the repository's links at those pages.
"""

import inspect
import posixpath
import re
from importlib import import_module
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from perceptlab.protocols.design.protocol import Illustration

ROOT = Path(__file__).parents[2]
OUTSIDE_DOCS = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
PACKAGES = [
    "stimuli",
    "protocols",
    "protocols.figures",
    "circuits",
    "circuits.extensions",
    "circuits.baselines",
]
LOCAL_LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#\s]+(?=[)#])")
CODE_BLOCK = re.compile(r"(^```.*?^```)", re.MULTILINE | re.DOTALL)
TITLED_FENCE = re.compile(r"\A(```\w* title=)(\S+)")
TABLE_ROW = re.compile(r"^\|.*", re.MULTILINE)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    written = [*OUTSIDE_DOCS, *(f"docs/{file.src_uri}" for file in files.documentation_pages())]
    linked = {target for path in written for target in targets_in(path)}

    pages = {page: (ROOT / path).read_text("utf-8") for path, page in OUTSIDE_DOCS.items()}
    pages |= {f"reference/{package}.md": reference(package) for package in PACKAGES}
    pages |= {site_path(path): listing(path) for path in linked if is_source(path)}
    for page, text in pages.items():
        files.append(File.generated(config, page, content=text))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    name = page.file.src_uri
    if name.startswith(("source/", "reference/")):
        return markdown
    path = {page: path for path, page in OUTSIDE_DOCS.items()}.get(name, f"docs/{name}")
    parts = CODE_BLOCK.split(markdown)
    parts[::2] = [prose_for_site(prose, path) for prose in parts[::2]]
    parts[1::2] = [TITLED_FENCE.sub(r'\1"\2"', block) for block in parts[1::2]]
    return "".join(parts)


def prose_for_site(prose: str, path: str) -> str:
    folder = posixpath.dirname(site_path(path)) or "."

    def relinked(link: re.Match[str]) -> str:
        return posixpath.relpath(site_path(resolved(link[0], path)), folder)

    def unescaped(row: re.Match[str]) -> str:
        """GitHub needs a backslash before a bar in a table's code, and MkDocs would show it."""
        return re.sub("`[^`]*`", lambda code: code[0].replace(r"\|", "|"), row[0])

    return TABLE_ROW.sub(unescaped, LOCAL_LINK.sub(relinked, prose))


def resolved(link: str, path: str) -> str:
    """The path in the repository that a link leads to, from the page at `path`."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), link))


def targets_in(path: str) -> list[str]:
    prose = CODE_BLOCK.sub("", (ROOT / path).read_text("utf-8"))
    return [resolved(link, path) for link in LOCAL_LINK.findall(prose)]


def is_source(path: str) -> bool:
    is_in_manual = path.startswith("docs/") and not path.startswith("docs/tools/")
    return not is_in_manual and path not in OUTSIDE_DOCS


def site_path(path: str) -> str:
    """Where a file of the repository is on the site."""
    if is_source(path):
        return f"source/{path.replace('.', '-')}.md"
    return OUTSIDE_DOCS.get(path, path.removeprefix("docs/"))


def listing(path: str) -> str:
    """A page that shows a source file. The search leaves it out."""
    file = ROOT / path
    if not file.is_file():
        raise PluginError(f"The manual links to {path}, which is not a file.")
    heading = f"---\nsearch:\n  exclude: true\n---\n# `{path}`\n"
    return f"{heading}\n````{file.suffix[1:] or 'text'}\n{file.read_text('utf-8')}````\n"


def reference(package_name: str) -> str:
    """A page with each name that a package exports. mkdocstrings fills in the `:::` lines."""
    package = import_module(f"perceptlab.{package_name}")
    summary = (inspect.getdoc(package) or "").split("\n\n")[0]
    lines = [f"# {package_name}", summary, f"Import these names from `{package.__name__}`."]
    for name in sorted(package.__all__, key=str.lower):
        exported = getattr(package, name)
        if inspect.isclass(exported) or inspect.isfunction(exported):
            lines.append(f"::: {exported.__module__}.{exported.__qualname__}")
        elif isinstance(exported, Illustration):
            lines.append(f"## `{name}`\n\n{exported.caption}")
    return "\n\n".join(lines)
