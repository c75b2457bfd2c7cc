"""What MkDocs needs in order to build pages that are written to be read in the repository too.

- Equations become MathML, which browsers draw with no script.
- Files outside docs/ that a page links to become part of the site.
- The reference of the commands is made from their own help.
- A docstring's example becomes a block of code.
"""

import html
import os
import re
from pathlib import Path

import griffe
from cyclopts import App
from latex2mathml.converter import convert
from mkdocs.plugins import get_plugin_logger
from mkdocs.structure.files import File

from cbhf.cli import COMMANDS

LOG = get_plugin_logger(__name__)
DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")
MATH = re.compile(r'<div class="math">(.*?)</div>|\$<code>(.*?)</code>\$', re.DOTALL)
DOCTEST = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


class FencedExamples(griffe.Extension):
    """Markdown would take the prompt `>>>` for a quotation."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = DOCTEST.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)


def _in_site(path):
    """Where a file of the repository lies in the site."""
    return path.relative_to(DOCS if path.is_relative_to(DOCS) else ROOT)


def on_files(files, config):
    pages = [Path(file.abs_src_path) for file in files.documentation_pages()]
    for page in pages:  # The list grows by the pages that are found outside docs/.
        for link in LINK.findall(page.read_text("utf-8")):
            target = (page.parent / link).resolve()
            if target.is_file() and _in_site(target).as_posix() not in files.src_uris:
                name = _in_site(target).as_posix()
                files.append(File.generated(config, name, abs_src_path=str(target)))
                pages += [target] * (target.suffix == ".md")
    return files


def on_page_markdown(markdown, page, **_):
    source = Path(page.file.abs_src_path).resolve()

    def moved(link):
        target = (source.parent / link[0]).resolve()
        if not target.is_file():  # MkDocs reports it, unless it was code that looks like a link.
            return link[0]
        return Path(os.path.relpath(_in_site(target), _in_site(source).parent)).as_posix()

    markdown = LINK.sub(moved, markdown)
    return re.sub("<!-- commands -->", lambda _: _commands(), markdown)


def _commands():
    app = App(name="cbhf")
    for name, summary in COMMANDS.items():
        app.command(f"cbhf.cli.{name}:{name}", name=name, help=summary)
    text = app.generate_docs()
    return text[text.index("\n## cbhf ") :]


def on_page_content(content, page, **_):
    def drawn(match):
        block, inline = match.groups()
        latex = html.unescape(block or inline).replace(r"\arg", r"\operatorname{arg}")
        mathml = convert(latex, display="block" if block else "inline")
        for command in re.findall(r">(\\[A-Za-z]+)<", mathml):
            LOG.warning("%s: an equation has the unknown command %s", page.file.src_uri, command)
        return f'<div class="math">{mathml}</div>' if block else mathml

    return MATH.sub(drawn, content)
