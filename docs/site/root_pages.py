"""MkDocs hooks that add README.md and CHANGELOG.md, which lie outside docs/, to the site."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
NAMES_IN_SITE = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}


def on_files(files, config):
    for name, name_in_site in NAMES_IN_SITE.items():
        text = (ROOT / name).read_text("utf-8")
        text = text.replace("](docs/", "](")
        for other in NAMES_IN_SITE:
            text = text.replace(f"]({other}", f"](../{other}")  # as the pages of docs/ spell it
        files.append(File.generated(config, name_in_site, content=text))
    return files


def on_page_markdown(markdown, **_):
    """Point the links that are written for GitHub at the two added pages."""
    for name, name_in_site in NAMES_IN_SITE.items():
        markdown = re.sub(rf"\.\./{re.escape(name)}(?=[#)])", name_in_site, markdown)
    return markdown
