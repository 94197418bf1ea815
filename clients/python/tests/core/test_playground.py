"""The Python that the console's playground shows runs as it is written."""

import html
import re

import httpx

ENTITY = "\"'\\ {x} $(y) <b>&amp; \u202e\U0001f600"


def code_for(server, **fields):
    url = f"{server.url}/playground?code=python"
    with httpx.Client(headers={"origin": server.url}, follow_redirects=True, trust_env=False) as browser:
        form_id = re.search(r'name="form_id" value="(.*?)"', browser.get(url).text)[1]
        page = browser.post(url, data={"form_id": form_id, **fields}).raise_for_status().text
    return html.unescape(re.search(r'id="snippet">(.*?)</pre>', page, re.DOTALL)[1])


def test_a_burst_runs_into_its_refusal(server, left, capsys):
    code = code_for(server, task="send", call="acquire", entity=ENTITY, resource="plain", amounts="tokens=10", times=3)
    server.client().reset(ENTITY, "plain")
    exec(code, {})  # noqa: S102
    assert left("plain", ENTITY) == {"rpm": 0, "tokens": 980}
    assert capsys.readouterr().out.splitlines()[-1] == "429 30.0"


def test_a_settlement_repeats_the_playgrounds_own(server, left):
    lease = server.client().acquire("ada", "plain", tokens=10).lease
    # Any other totals would be a conflict.
    exec(code_for(server, task="settle", lease=lease, consumed="tokens=25"), {})  # noqa: S102
    assert left("plain")["tokens"] == 975
