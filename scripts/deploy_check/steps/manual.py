"""The manual's pages that need a stack, or servers of their own, work as they are written."""

import json
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ..emulator import ROOT
from ..reader import Reader, blocks, furnish
from ..report import expect
from ..stack import Stack


@dataclass
class Page:
    path: str
    prints: str  # among all else
    before: str = ""  # what the page takes for granted
    after: str = ""  # shows that it had its effect


def lose_records(stack: Stack) -> str:
    """Leaves a batch that was given up on, and a line on one of its records. Gives a stack's name for the log.

    The line has a log to itself, because ministack lets every line through a JSON filter.
    """
    batch = (ROOT / "events/stream-charges.json").read_text()
    stack.aws.client("s3").put_object(
        Bucket=stack.ids["FailedRecords"],
        Key="batch",
        Body=json.dumps({"version": "1.0", "payload": batch}),
    )
    line = {"event": "record-skipped", "record": json.loads(batch)["Records"][1]}
    event = {"timestamp": int(time.time() * 1000), "message": json.dumps(line)}
    logs = stack.aws.client("logs")
    stream = {"logGroupName": "/weir/skipping", "logStreamName": "aggregator"}
    logs.create_log_group(logGroupName=stream["logGroupName"])
    logs.create_log_stream(**stream)
    logs.put_log_events(**stream, logEvents=[event])
    return "skipping"


def pages(stack: Stack) -> list[Page]:
    """In order: they share the stack and a folder."""
    return [
        Page(
            "docs/deploying.md",
            # curl signs the `$` of the emulator's path wrongly. It takes any .localhost name for loopback.
            before=f"""API_URL=http://{stack.ids["Api"]}.execute-api.localhost:{stack.aws.port}
            export AWS_SHARED_CREDENTIALS_FILE=$PWD/credentials
            aws configure set aws_access_key_id "$AWS_ACCESS_KEY_ID"
            aws configure set aws_secret_access_key "$AWS_SECRET_ACCESS_KEY"
            unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY""",
            prints='"allowed":true',
        ),
        Page(
            "docs/tutorial.md",
            after="weir policy get --stack weir",
            prints='"child_plan": "pro-key"',
        ),
        Page("docs/llm-gateway.md", before=". .venv/bin/activate", prints="0.077000"),
        Page(
            "docs/upgrading.md",
            before="""export WEIR_NAMESPACE=upgraded
            echo 'limits: { old: { rate: 7/s } }' | weir policy apply - --stack weir >/dev/null
            echo 'limits: { new: { concurrent: 1 } }' | weir policy apply - --stack weir >/dev/null""",
            after="weir policy get --stack weir",
            prints='"rate": "7/s"',
        ),
        Page(
            "docs/serve.md",
            after="""secret=$(awk '/^grafana/ { print $3 }' tokens.txt)
            curl -s -H "Authorization: Bearer $secret" http://127.0.0.1:$PORT/namespaces""",
            prints='"name":"shop"',
        ),
        Page(
            "docs/console.md",
            after="curl -s -o /dev/null -w 'without the link: %{http_code}' http://127.0.0.1:$PORT",
            prints="without the link: 403",
        ),
        Page(
            "docs/runbook.md",
            before="weir policy apply policy.yaml --stack weir -n prod",
            after="weir policy get",
            prints='"child_plan": "pro-key"',
        ),
        Page(
            "docs/operating.md",
            before=f"""STACK={lose_records(stack)} TABLE_NAME={stack.outputs["TableName"]}
            FAILED_RECORDS={stack.ids["FailedRecords"]}
            weir policy apply policy.yaml --stack weir -n staging
            sam deploy --stack-name new-stack""",
            after="weir export --stack new-stack -n shop | grep -c alice",
            prints="failed/batch: added 2 of 2 records\nskipped.json: added 0 of 1 records",
        ),
    ]


def follows_the_manual(stack: Stack) -> None:
    """The tutorial and the guides work as they are written"""
    with TemporaryDirectory() as folder:
        furnish(Path(folder))
        for page in pages(stack):
            with closing(Reader(stack, Path(folder))) as reader:
                reader.enter(page.before)
                reader.follow(page.path)
                reader.enter(page.after)
            said = reader.transcript
            expect(
                f"{page.path} prints {page.prints!r}", page.prints in said, True, said
            )


def lints_the_alerts_template(stack: Stack) -> None:
    """The template in docs/billing.md is valid. It is not deployed, since it calls a webhook"""
    [(_, template)] = blocks("docs/billing.md")
    with TemporaryDirectory() as folder:
        (file := Path(folder, "alerts.json")).write_text(template)
        expect("cfn-lint says", stack.aws.run("cfn-lint", str(file)), "")
