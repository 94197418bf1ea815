"""The deployed stack: its resources, its API and its roles."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from .emulator import HOST, OWNER, REGION, ROOT, Emulator
from .report import PATIENCE_S, Failed
from .wiretap import Wiretap

NAME = "weir"  # as in samconfig.toml
FUNCTIONS = ("Acquire", "Admin", "Aggregator")


@dataclass
class Reply:
    status: int
    headers: Message
    text: str

    def json(self) -> Any:
        return json.loads(self.text)


def variables_of(signer: Credentials) -> dict[str, str]:
    return {
        "AWS_ACCESS_KEY_ID": signer.access_key,
        "AWS_SECRET_ACCESS_KEY": signer.secret_key,
    }


class Stack:
    def __init__(self, aws: Emulator, template: Path, command: Path) -> None:
        self.aws = aws
        self.template = template
        self.command = command
        self.iam = aws.client("iam")
        self.wiretaps = {function: Wiretap(aws.port) for function in FUNCTIONS}
        self.deploy()

    def deploy(self, *parameters: str) -> None:
        """Runs `sam deploy`, with any `Name=value` parameters."""
        overrides = ["--parameter-overrides", *parameters] if parameters else []
        self.aws.run(
            "sam",
            "deploy",
            "--template-file",
            str(self.template),
            "--config-file",
            str(ROOT / "samconfig.toml"),
            *overrides,
        )
        cloudformation = self.aws.client("cloudformation")
        described = cloudformation.describe_stacks(StackName=NAME)["Stacks"][0]
        self.outputs: dict[str, str] = {
            output["OutputKey"]: output["OutputValue"]
            for output in described["Outputs"]
        }
        resources = cloudformation.describe_stack_resources(StackName=NAME)
        self.ids: dict[str, str] = {
            resource["LogicalResourceId"]: resource["PhysicalResourceId"]
            for resource in resources["StackResources"]
        }
        for function, wiretap in self.wiretaps.items():
            self._set_variable(function, "AWS_ENDPOINT_URL_DYNAMODB", wiretap.url)

    def call(
        self, method: str, path: str, body: str = "", signer: Credentials | None = OWNER
    ) -> Reply:
        """Calls the API through the gateway; unsigned if there is no signer."""
        path = self._stage_path() + path
        request = AWSRequest(method, self.aws.url + path, data=body.encode())
        if signer:
            SigV4Auth(signer, "execute-api", REGION).add_auth(request)
        with closing(HTTPConnection(HOST, self.aws.port, timeout=PATIENCE_S)) as http:
            http.request(method, path, body.encode(), dict(request.headers.items()))
            response = http.getresponse()
            return Reply(response.status, response.headers, response.read().decode())

    def weir(self, signer: Credentials, *arguments: str) -> str:
        """Runs the `weir` command against the stack, and returns what it printed."""
        target = ["--stack", NAME, "--url", self.url()]
        return self.aws.run(
            str(self.command), *arguments, *target, **variables_of(signer)
        )

    @contextmanager
    def serving(self, signer: Credentials, *arguments: str) -> Iterator[str]:
        """Runs a `weir` command that listens on a free port, and gives the address that it prints."""
        with subprocess.Popen(
            [self.command, *arguments, "--port", "0"],
            env=os.environ | variables_of(signer),
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                found = (
                    re.search(r"http://\S+", line) for line in process.stdout or ()
                )
                if not (address := next(filter(None, found), None)):
                    raise Failed(f"weir {arguments[0]} did not start")
                yield address[0]
            finally:
                process.terminate()

    def url(self) -> str:
        return self.aws.url + self._stage_path()

    def routes(self) -> list[str]:
        routes = self.aws.client("apigatewayv2").get_routes(ApiId=self.ids["Api"])
        return sorted(route["RouteKey"] for route in routes["Items"])

    def metric_lines(self) -> list[Any]:
        found = self.aws.client("logs").filter_log_events(logGroupName=self.ids["Logs"])
        lines = (event["message"] for event in found["events"])
        return [json.loads(line) for line in lines if '"_aws"' in line]

    def new_user(self, name: str, *routes: str) -> Credentials:
        """A caller who may invoke only these routes, each as `METHOD/path`."""
        account = self.aws.client("sts").get_caller_identity()["Account"]
        stage = f"arn:aws:execute-api:{REGION}:{account}:{self.ids['Api']}/$default"
        grant = {
            "Effect": "Allow",
            "Action": "execute-api:Invoke",
            "Resource": [f"{stage}/{route}" for route in routes],
        }
        self.iam.create_user(UserName=name)
        self.iam.put_user_policy(
            UserName=name,
            PolicyName="weir",
            PolicyDocument=json.dumps({"Version": "2012-10-17", "Statement": [grant]}),
        )
        return self._new_key(name)

    def granted_user(self, name: str, *grants: str) -> Credentials:
        """A caller who has some of the stack's managed policies."""
        self.iam.create_user(UserName=name)
        for grant in grants:
            policy = self.outputs[f"{grant}PolicyArn"]
            self.iam.attach_user_policy(UserName=name, PolicyArn=policy)
        return self._new_key(name)

    def table_policy(self, function: str) -> Any:
        return self.iam.get_role_policy(**self._policy_id(function))["PolicyDocument"]

    @contextmanager
    def without_table_access(self, function: str) -> Iterator[None]:
        policy = json.dumps(self.table_policy(function))
        self.iam.delete_role_policy(**self._policy_id(function))
        try:
            yield
        finally:
            self.iam.put_role_policy(**self._policy_id(function), PolicyDocument=policy)

    def _stage_path(self) -> str:
        # The ApiUrl output names a subdomain of localhost, which not every resolver knows.
        return f"/_aws/execute-api/{self.ids['Api']}/$default"

    def _new_key(self, user: str) -> Credentials:
        key = self.iam.create_access_key(UserName=user)["AccessKey"]
        return Credentials(key["AccessKeyId"], key["SecretAccessKey"])

    def _policy_id(self, function: str) -> dict[str, str]:
        return {"RoleName": self.ids[f"{function}Role"], "PolicyName": "table"}

    def _set_variable(self, function: str, variable: str, value: str) -> None:
        functions = self.aws.client("lambda")
        name = self.ids[f"{function}Function"]
        current = functions.get_function_configuration(FunctionName=name)
        variables = current["Environment"]["Variables"] | {variable: value}
        functions.update_function_configuration(
            FunctionName=name, Environment={"Variables": variables}
        )
        functions.get_waiter("function_updated_v2").wait(FunctionName=name)
