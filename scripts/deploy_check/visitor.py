"""Uses the console as a browser without script would."""

import html
import re
from urllib.error import HTTPError
from urllib.parse import urlencode, urljoin
from urllib.request import HTTPCookieProcessor, build_opener

HIDDEN = re.compile(r'<input type="hidden" name="([^"]*)" value="([^"]*)">')


class Visitor:
    def __init__(self, link: str) -> None:
        self.link = link
        self.opener = build_opener(HTTPCookieProcessor())

    def open(self, path: str, form: dict[str, str] | None = None) -> tuple[int, str]:
        """The status and the page. With a form, it posts."""
        body = urlencode(form).encode() if form else None
        try:
            with self.opener.open(urljoin(self.link, path), body) as reply:
                return reply.status, reply.read().decode()
        except HTTPError as refusal:
            return refusal.code, refusal.read().decode()

    def change(self, path: str, form: dict[str, str]) -> int:
        """Posts a form and confirms its review, and gives the last status."""
        status, review = self.open(path, form)
        if status != 200:
            return status
        fields = {name: html.unescape(value) for name, value in HIDDEN.findall(review)}
        return self.open(path, fields)[0]
