import hashlib
import json
from decimal import Decimal

import openai
import pytest
from caller import Caller, eventually, says
from model_server import WORD, WORDS

GPT = {
    "requests": 1,
    "tokens": 1050,
    "input_tokens": 400,
    "cached_tokens": 600,
    "output_tokens": 50,
    "usd": Decimal("0.00225"),
}
# LiteLLM drops the cached count when it translates a reply to Gemini's shape.
GPT_WITHOUT_CACHE = {"requests": 1, "tokens": 1050, "input_tokens": 1000, "output_tokens": 50, "usd": Decimal("0.003")}
CLAUDE = {
    "requests": 1,
    "tokens": 1050,
    "input_tokens": 300,
    "cached_tokens": 600,
    "output_tokens": 50,
    "cache_write_tokens": 100,
    "usd": Decimal("0.002205"),
}
HALF = WORDS // 2


def route_of(api, model, text, stream):
    if api == "gemini":
        action = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"/v1beta/models/{model}:{action}", {"contents": [{"role": "user", "parts": [{"text": text}]}]}
    prompt = {"input": text} if api == "responses" else {"messages": says(text), "max_tokens": 900}
    return f"/v1/{api}", {"model": model, "stream": stream, **prompt}


def read_half(stream):
    text = ""
    while text != WORD * HALF:
        text += next(stream).choices[0].delta.content or ""


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("api", "name", "expected"),
    [
        ("chat/completions", "gpt", GPT),
        ("chat/completions", "claude", CLAUDE),
        ("messages", "claude", CLAUDE),
        ("responses", "claude", CLAUDE),
        ("gemini", "gpt", GPT_WITHOUT_CACHE),
    ],
)
def test_key_and_team_pay_for_each_token_once(caller, api, name, expected, stream):
    path, body = route_of(api, name, "Hi", stream)
    reply = caller.http.post(path, json=body)
    assert reply.status_code == 200, reply.text
    assert WORD in reply.text
    assert '"streams"' in reply.headers["RateLimit"]
    assert caller.charged() == expected
    assert caller.charged(caller.team) == expected


def test_embeddings_pay_for_their_input(caller):
    caller.openai.embeddings.create(model="embed", input=["a", "b"], encoding_format="float")
    assert caller.charged() == {"requests": 1, "tokens": 7, "input_tokens": 7, "usd": Decimal("0.000001")}


@pytest.mark.parametrize("stream", [False, True])
def test_a_text_completion_pays_for_its_tokens(caller, stream):
    caller.http.post("/v1/completions", json={"model": "claude", "prompt": "Hi", "stream": stream}).raise_for_status()
    counted = {"requests": 1, "tokens": 21, "input_tokens": 1, "output_tokens": WORDS, "usd": Decimal("0.000303")}
    assert caller.charged() == (counted if stream else CLAUDE)  # LiteLLM passes on no usage for such a stream.


def test_an_image_is_one_request(caller):
    caller.openai.images.generate(model="draw", prompt="A weir")
    assert caller.charged() == {"requests": 1}


def test_a_call_over_the_rate_gets_429_and_passes_after_retry_after(caller, proxy, dev, model):
    limited = Caller(proxy, dev, team="small")
    limited.chat()
    calls = model.calls
    with pytest.raises(openai.RateLimitError, match="calls") as refusal:
        limited.chat(stream=True)
    path, body = route_of("messages", "claude", "Hi", stream=False)
    anthropic = limited.http.post(path, json=body)
    assert anthropic.status_code == 429
    assert int(anthropic.headers["Retry-After"]) > 0
    with pytest.raises(openai.RateLimitError):
        limited.openai.images.generate(model="draw", prompt="A weir")
    assert model.calls == calls
    assert limited.charged() == GPT
    dev.advance(int(refusal.value.response.headers["Retry-After"]))
    assert limited.chat().choices[0].message.content == WORD * WORDS


def test_an_empty_wallet_gets_402(proxy, dev):
    with pytest.raises(openai.APIStatusError, match="wallet") as refusal:
        Caller(proxy, dev, team="prepaid").chat()
    assert refusal.value.status_code == 402


def test_a_blocked_team_gets_403(caller, dev):
    dev.client().block(caller.team)
    dev.advance(11)  # Until then an instance may go by the rules that it has read.
    with pytest.raises(openai.PermissionDeniedError, match="blocked"):
        caller.chat()


@pytest.mark.parametrize("name", ["openai/gpt-4o", "gpt,claude"])
def test_another_name_for_a_model_gets_round_no_price(caller, name):
    with pytest.raises(openai.PermissionDeniedError, match="disabled"):
        caller.chat(model=name)


@pytest.mark.parametrize("most", [300_000, 10**30])
def test_a_call_that_can_never_fit_gets_400(caller, most):
    with pytest.raises(openai.BadRequestError, match="tokens"):
        caller.chat(max_tokens=most)
    assert caller.charged() == {}


@pytest.mark.parametrize("stream", [False, True])
def test_a_failed_call_pays_for_no_tokens(caller, stream):
    with pytest.raises(openai.InternalServerError, match="overloaded"):
        caller.chat("fail", stream=stream)
    assert caller.charged() == {"requests": 1}


def test_an_open_stream_holds_its_estimate_and_a_task(caller):
    with caller.chat("hang", stream=True, n=2) as stream:
        read_half(stream)
        caller.dev.run_stream()
        (row,) = caller.weir("usage", entity=caller.key, resource="gpt", window="total")["items"]
        assert row["direct"]["output_tokens"] == 2 * 500
        assert caller.http.get("/probe/tasks").json() > 0


def test_a_cancelled_stream_frees_its_slot_and_pays_for_what_it_used(caller):
    # A client chooses its call's id, so two calls can share one.
    same_id = {"x-litellm-call-id": "mine"}
    streams = [caller.chat("hang", stream=True, extra_headers=same_id) for _ in range(2)]
    for stream in streams:
        read_half(stream)
    with pytest.raises(openai.RateLimitError, match="streams") as refusal:
        caller.chat(extra_headers=same_id)
    assert refusal.value.response.headers["Retry-After"] == "1"
    assert caller.slots_held() == 2
    streams[0].close()
    eventually(caller.slots_held, 1)
    streams[1].close()
    expected = {"requests": 2, "tokens": 24, "input_tokens": 4, "output_tokens": 2 * HALF, "usd": Decimal("0.00021")}
    assert caller.charged() == expected
    assert caller.charged(caller.team) == expected


@pytest.mark.parametrize("api", ["messages", "responses", "gemini"])
def test_a_cancelled_stream_of_another_api_pays_for_its_text(caller, api):
    path, body = route_of(api, "claude", "hang", stream=True)
    with caller.http.stream("POST", path, json=body) as reply:
        lines = (line for line in reply.iter_lines() if WORD in line)
        for _ in range(HALF):
            next(lines)
    charged = caller.charged()
    if api == "messages":  # Its first event reports the prompt, and one token of output.
        assert charged == CLAUDE | {"tokens": 1011, "output_tokens": HALF + 1, "usd": Decimal("0.00162")}
    else:
        assert charged["output_tokens"] == HALF


def test_a_stream_that_breaks_pays_for_what_it_gave(caller):
    with pytest.raises(openai.APIError, match="it broke"):
        list(caller.chat("break", stream=True))
    assert caller.charged()["output_tokens"] == HALF


def test_a_cancelled_chat_pays_for_the_prompt_that_anthropic_reported(caller):
    with caller.chat("hang", model="claude", stream=True) as stream:
        read_half(stream)
    charged = caller.charged()
    assert (charged["input_tokens"], charged["cached_tokens"], charged["cache_write_tokens"]) == (300, 600, 100)
    assert charged["output_tokens"] in (HALF, HALF + 1)


def test_a_stream_that_is_left_before_its_first_chunk_is_settled_when_that_comes(caller, model):
    with caller.start("silent", stream=True):
        assert model.hanging.wait(30)
    model.resume.set()
    charged = caller.charged()
    assert charged["input_tokens"] > 0
    assert charged.get("output_tokens", 0) <= 50


def test_a_plain_call_that_outlives_its_client_pays_in_full(caller, model):
    with caller.start("hang"):
        assert model.hanging.wait(30)
    assert caller.slots_held() == 1
    model.resume.set()
    assert caller.charged() == GPT


@pytest.mark.parametrize(("text", "stream"), [("hang", False), ("silent", True)])
def test_a_call_that_is_cut_off_pays_for_its_prompt(caller, model, text, stream):
    caller.http.post("/probe/cancel-on-disconnect?on=true").raise_for_status()
    try:
        with caller.start(text, stream=stream):
            assert model.hanging.wait(30)
        assert caller.charged() == {"requests": 1, "tokens": 2, "input_tokens": 2, "usd": Decimal("0.000005")}
    finally:
        caller.http.post("/probe/cancel-on-disconnect?on=false")


def test_a_stream_that_opens_with_pings_pays_in_full(caller, model):
    caller.http.post("/probe/pings?seconds=1").raise_for_status()
    try:
        with caller.chat("silent", stream=True) as stream:  # Only a ping can have opened it.
            model.resume.set()
            list(stream)
        assert caller.charged() == GPT
    finally:
        caller.http.post("/probe/pings")


def test_a_reply_that_a_guardrail_withholds_pays_for_its_prompt(caller):
    with pytest.raises(openai.BadRequestError, match="withheld"):
        caller.chat("rude")
    assert caller.charged().keys() == {"requests", "tokens", "input_tokens", "usd"}


def test_a_client_cannot_choose_who_pays(caller):
    claims = {f"user_api_key{field}": "victim" for field in ["", "_hash", "_alias", "_team_id", "_user_id"]}
    caller.chat(user="victim", extra_body={"metadata": claims, "litellm_metadata": claims})
    assert caller.charged() == GPT
    assert caller.charged(caller.team) == GPT
    assert "victim" not in json.dumps(caller.weir("usage"), default=str)


def test_a_secret_that_litellm_does_not_hash_never_reaches_weir(proxy, dev):
    caller = Caller(proxy, dev, alias="")
    caller.chat()
    caller.key = "key:" + hashlib.sha256(caller.secret.encode()).hexdigest()
    assert caller.charged() == GPT
    assert "secret" not in json.dumps(caller.weir("usage"), default=str)
