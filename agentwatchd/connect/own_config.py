"""Adding an alert channel to the user's configuration of the daemon."""

from collections.abc import Sequence
from pathlib import Path

from agentwatchd.connect.documents import Document
from agentwatchd.connect.files import Content, Rewrite, read

_URLS = ("alerts", "urls")


def with_alert_urls(file: Path, urls: Sequence[str]) -> Rewrite:
    """The file with each URL in it once, for its owner's eyes only: a URL holds the service's secret."""
    before = read(file)
    document = Document(file, before.text if before else "")
    for url in urls:
        if document.index(_URLS, url) is None:
            document.append(_URLS, url)
    return Rewrite(file, before, Content(document.text, 0o600))
