import hashlib
import hmac
import json
import re
from datetime import datetime, timedelta, timezone
from urllib.parse import quote, unquote

import pytest

from weir import Weir, WeirError, _signing


def verifier(key_id, region, session_token=None):
    """Checks Signature Version 4 as AWS documents it, without botocore. A key's secret is its id reversed."""

    def authorize(request):
        pattern = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
        match = re.fullmatch(pattern, request.headers["Authorization"] or "")
        if not match or match[1] != key_id or request.headers["X-Amz-Security-Token"] != session_token:
            return False
        date = request.headers["X-Amz-Date"]
        scope = [date[:8], region, "execute-api", "aws4_request"]
        path, _, query = request.target.partition("?")
        pairs = sorted([quote(unquote(part), safe="") for part in pair.split("=")] for pair in query.split("&"))
        headers = "".join(f"{name}:{request.headers[name]}\n" for name in match[3].split(";"))
        digest = hashlib.sha256(request.body).hexdigest()
        canonical = "\n".join([request.method, path, "&".join(map("=".join, pairs)), headers, match[3], digest])
        text = "\n".join(["AWS4-HMAC-SHA256", date, "/".join(scope), hashlib.sha256(canonical.encode()).hexdigest()])
        key = f"AWS4{key_id[::-1]}".encode()
        for part in [*scope, text]:
            key = hmac.digest(key, part.encode(), "sha256")
        return key.hex() == match[4]

    return authorize


@pytest.fixture
def keys(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "FIRST")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "TSRIF")


@pytest.mark.parametrize("variable", ["AWS_REGION", "AWS_DEFAULT_REGION"])
def test_bodies_and_queries_are_signed(gateway, keys, monkeypatch, variable):
    monkeypatch.setenv(variable, "eu-north-1")
    gateway.authorize = verifier("FIRST", "eu-north-1")
    weir = gateway.client(sign=True, timeout=60)
    entity = "a b+c/é&=%~*"
    weir.put_entity(entity, plan="pro")
    assert weir.get_entity(entity) == {"plan": "pro"}
    assert weir.acquire(entity, "plain", idempotency_key="é").allowed
    assert list(weir.usage(entity, tz="Etc/GMT+1", window="day")) == []


def test_a_rewritten_credentials_file_is_read_when_the_old_keys_are_rejected(gateway, tmp_path, monkeypatch, left):
    file = tmp_path / "credentials"
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(file))
    weir = gateway.client(sign=True, region="us-east-1", timeout=60)
    for key_id, token in (("FIRST", "session"), ("SECOND", None)):
        lines = ["[default]", f"aws_access_key_id={key_id}", f"aws_secret_access_key={key_id[::-1]}"]
        file.write_text("\n".join(lines + [f"aws_session_token={token}"] * bool(token)))
        gateway.authorize = verifier(key_id, "us-east-1", token)
        weir.acquire("ada", "plain", tokens=1)
    assert (len(gateway.seen), left("plain")["tokens"]) == (3, 998)


def test_expiring_credentials_are_refreshed_before_they_are_rejected(gateway, tmp_path, monkeypatch):
    file = tmp_path / "keys.json"
    (tmp_path / "config").write_text(f"[default]\nregion=us-west-2\ncredential_process=cat {file}")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setattr(_signing, "COPY_SECONDS", -1)
    expiry = (datetime.now(timezone.utc) + timedelta(minutes=5)).isoformat()
    weir = gateway.client(sign=True, timeout=60)
    for key_id in ("FIRST", "SECOND"):
        keys = {"AccessKeyId": key_id, "SecretAccessKey": key_id[::-1], "SessionToken": key_id, "Expiration": expiry}
        file.write_text(json.dumps({"Version": 1, **keys}))
        gateway.authorize = verifier(key_id, "us-west-2", key_id)
        weir.acquire("ada", "plain")
    assert len(gateway.seen) == 2


def test_a_missing_grant_is_an_error_and_not_a_refusal(gateway, keys):
    gateway.authorize = lambda request: False
    with pytest.raises(WeirError, match="lacks the grant") as caught:
        gateway.client(sign=True, region="us-east-1", timeout=60).acquire("ada", "plain")
    assert (type(caught.value), caught.value.code, len(gateway.seen)) == (WeirError, None, 1)


@pytest.mark.parametrize(("region", "cause"), [(None, "no AWS region"), ("us-east-1", "no AWS credentials")])
def test_what_signing_lacks_is_named_even_under_allow(gateway, region, cause):
    with pytest.raises(WeirError, match=cause):
        gateway.client(sign=True, region=region, on_unavailable="allow", timeout=60).acquire("ada", "plain")
    assert gateway.seen == []


def test_slow_credentials_hold_up_no_other_client(gateway, server, keys, monkeypatch):
    load = _signing.Signer._load

    def slow(signer):
        assert server.client().acquire("bob", "plain").allowed  # It would never end if the engine were blocked.
        return load(signer)

    monkeypatch.setattr(_signing.Signer, "_load", slow)
    assert gateway.client(sign=True, region="us-east-1", timeout=60).acquire("ada", "plain").allowed


@pytest.mark.parametrize(
    ("host", "region"),
    [
        ("a1.execute-api.eu-north-1.amazonaws.com", "eu-north-1"),
        ("a1.execute-api.cn-north-1.amazonaws.com.cn", "cn-north-1"),
        ("a1.execute-api.eu-north-1.amazonaws.com.invalid", None),
        ("weir.invalid", None),
    ],
)
def test_a_gateways_url_turns_signing_on(host, region, monkeypatch):
    monkeypatch.setenv("WEIR_TOKEN", "secret")
    settings = Weir(f"https://{host}")._transport.settings  # Nothing is sent.
    assert (settings.sign, settings.region, settings.token) == (bool(region), region, None if region else "secret")
