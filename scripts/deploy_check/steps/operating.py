"""The maintenance commands and the console work against the stack."""

import json
from tempfile import TemporaryDirectory

from ..report import expect
from ..stack import NAME, Stack, variables_of
from ..visitor import Visitor
from .calls import acquire, expect_status


def moves_and_erases(stack: Stack) -> None:
    """With the maintain grant, a namespace is copied, a customer erased and the copy deleted"""
    keeper = stack.granted_user("keeper", "Maintain", "Read")

    def used(namespace: str) -> list[dict[str, int]]:
        reply = stack.call("GET", f"/v1/{namespace}/usage?entity=alice&window=total")
        return [row["consumed"] for row in reply.json()["items"]]

    def maintain(*arguments: str) -> None:
        weir = str(stack.command)
        stack.aws.run(weir, *arguments, "--stack", NAME, **variables_of(keeper))

    def namespaces() -> list[str]:
        listed = json.loads(stack.weir(keeper, "namespace", "list", "--json"))
        return [item["name"] for item in listed["items"]]

    with TemporaryDirectory() as folder:
        maintain("export", f"{folder}/shop.jsonl", "-n", "shop")
        maintain("import", f"{folder}/shop.jsonl", "-n", "copy", "--yes")
    expect("usage in the copy", used("copy"), [{"requests": 3, "tokens": 300}])
    expect_status("its balance", acquire(stack, "alice", "copy"), 429)
    expect("listed", "copy" in namespaces(), True)
    maintain("entity", "erase", "alice", "-n", "copy", "--yes")
    expect("after the erasure", used("copy"), [])
    expect("in the source", used("shop"), [{"requests": 3, "tokens": 300}])
    maintain("namespace", "delete", "copy", "--yes")
    expect("listed after the deletion", "copy" in namespaces(), False)


def opens_the_console(stack: Stack) -> None:
    """weir console shows the stack's pages, and changes what its user's grant allows"""
    command = ["console", "--stack", NAME, "--url", stack.url(), "-n", "shop"]
    for user, grant, status in [("finance", "Read", 403), ("support", "Admin", 200)]:
        with stack.serving(stack.granted_user(user, grant), *command) as link:
            visitor = Visitor(link)
            expect("before the link", visitor.open("/")[0], 403)
            expect("the link", visitor.open(link)[0], 200)
            for path, text in [
                ("/?ns=shop", "alice"),
                ("/customers?ns=shop", "alice"),
                ("/customer?ns=shop&id=alice", "daily"),
                ("/policy?ns=shop", "daily"),
            ]:
                answer, page = visitor.open(path)
                expect(
                    f"{path} shows {text}", (answer, text in page), (200, True), page
                )
            blocked = visitor.change("/customer/block?ns=shop&id=ivan", {"reason": "x"})
            expect(f"a block with the {grant.lower()} grant", blocked, status)
    entries = stack.call("GET", "/v1/shop/audit?entity=ivan").json()["items"]
    arn = stack.iam.get_user(UserName="support")["User"]["Arn"]
    expect("the audit's principals", [e["principal"] for e in entries], [arn])
