"""Starts Weir, a model server and the LiteLLM proxy, on the config and the policy that docs/litellm.md shows."""

import os
import re
import socket
import subprocess
import threading
from pathlib import Path

import pytest
import yaml
from caller import Caller, eventually
from model_server import ModelServer

from weir.testing import DevServer

HERE = Path(__file__).parent
CONFIG, POLICY = re.findall(r"```yaml\n(.*?)```", (HERE.parents[2] / "docs/litellm.md").read_text(), re.DOTALL)
DOWNLOADS = ["MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES"]
# Teams that the page does not have: one with an empty wallet, and one with a call an hour.
EXTRA_PLANS = {
    "prepaid": {"resources": {"all-models": {"limits": {"wallet": {"unit": "usd", "capacity": 0, "reset": "never"}}}}},
    "small": {"resources": {"all-models": {"limits": {"calls": {"rate": "1/h"}}}}},
}


@pytest.fixture(scope="session")
def dev(tmp_path_factory):
    policy = yaml.safe_load(POLICY)
    policy["resources"]["draw"] = policy["resources"]["embed"]
    policy["plans"] |= EXTRA_PLANS
    policy["prefixes"] |= {f"team:{plan}": plan for plan in EXTRA_PLANS}
    path = tmp_path_factory.mktemp("weir") / "policy.yaml"
    path.write_text(yaml.safe_dump(policy))
    with DevServer(path) as server:
        yield server


@pytest.fixture(scope="session")
def model():
    with ModelServer() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def proxy(dev, model, tmp_path_factory):
    config = yaml.safe_load(CONFIG)
    config["model_list"].append({"model_name": "draw", "litellm_params": {"model": "openai/dall-e-3"}})
    for entry in config["model_list"]:
        entry["litellm_params"] |= {"api_base": model.url, "api_key": "dummy", "max_retries": 0}
    config["general_settings"] = {
        "custom_auth": "inside_proxy.authenticate",
        "master_key": "sk-" + os.urandom(16).hex(),
    }
    config["litellm_settings"]["callbacks"].insert(0, "inside_proxy.guardrail")
    config["router_settings"] = {"num_retries": 0, "disable_cooldowns": True}
    folder = tmp_path_factory.mktemp("litellm")
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": os.pathsep.join([str(HERE), str(HERE.parent / "src")]),
        "WEIR_URL": dev.url,
        **{f"LITELLM_LOCAL_{name}": "True" for name in DOWNLOADS},
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    command = ["litellm", "--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
    log = folder / "proxy.log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output) as process,
    ):

        def listening():
            assert process.poll() is None, log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            eventually(listening, True, seconds=300)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture
def caller(proxy, dev, model):
    """A new key in a new team. Every test must leave its slots free, and none of the plugin's tasks running."""
    model.hanging.clear()
    model.resume.clear()
    caller = Caller(proxy, dev)
    yield caller
    eventually(caller.slots_held, 0)
    eventually(lambda: caller.http.get("/probe/tasks").json(), 0)
