"""Pull requests on the real Gitea, and a proxy that records what a bot asks of it."""

import json
import os
import re
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from loopback import Failure, Handler, Json, call, connect, serve, wait_for

COMMIT = "c34d6e81fd8e405e6d4178bf24b364918811ef17"
TITLE = "Call all teardown callbacks despite errors"
WEBHOOK_SECRET = "secret-for-the-benchmark"
# These describe one connection, so they are not passed on.
HOP_HEADERS = {"connection", "content-length", "host", "keep-alive", "transfer-encoding"}


class Pull(NamedTuple):
    """With the webhook that Gitea signed and sent when it was opened."""

    number: int
    headers: dict[str, str]
    payload: bytes


class Repository:
    def __init__(self, name: str, flask: Path, scratch: Path) -> None:
        self.url = os.environ["GITEA_URL"]
        self.name = f"author/{name}"
        self.authorization = f"token {os.environ['GITEA_AUTHOR_TOKEN']}"
        self.clone = scratch / "flask.git"
        # New commits go to a clone, so that the given repository is only read.
        self.clone.mkdir()
        self.git("clone", "--bare", "--shared", str(flask), ".")
        settings = {"name": name, "private": True, "default_branch": "main"}
        call("POST", f"{self.url}/api/v1/user/repos", self.authorization, settings)
        self.api("PUT", "/collaborators/deputy", {"permission": "write"})

    def api(self, method: str, path: str, body: Json = None) -> Json:
        return call(method, f"{self.url}/api/v1/repos/{self.name}{path}", self.authorization, body)

    def git(self, *arguments: str) -> str:
        command = ["git", "-C", str(self.clone), "-c", "user.name=author", "-c", "user.email=author@example.com"]
        command += ["-c", f"http.extraHeader=Authorization: {self.authorization}", "-c", "http.proxy=", *arguments]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise Failure(f"git {arguments[0]}: {result.stderr}")
        return result.stdout.strip()

    def open_pulls(self, count: int) -> list[Pull]:
        """Each has a commit of its own, as real ones do, and all have the same change."""
        remote = f"{self.url}/{self.name}.git"
        self.git("push", remote, f"{COMMIT}^:refs/heads/main")
        wait_for("Gitea to see the push", lambda: not self.api("GET", "")["empty"])
        branches = [f"change-{index}" for index in range(count)]
        for branch in branches:
            head = self.git("commit-tree", f"{COMMIT}^{{tree}}", "-p", f"{COMMIT}^", "-m", TITLE, "-m", branch)
            self.git("branch", branch, head)
        self.git("push", remote, *branches)

        pulls: dict[int, Pull] = {}

        class Capture(Handler):
            def do_POST(self) -> None:
                payload = self.body()
                if (event := json.loads(payload))["action"] == "opened":
                    pulls[event["number"]] = Pull(event["number"], end_to_end(self.headers.items()), payload)
                self.reply(200)

        config = {"url": serve(Capture), "content_type": "json", "secret": WEBHOOK_SECRET}
        hook = {"type": "gitea", "active": True, "events": ["pull_request"], "config": config}
        hook_id = self.api("POST", "/hooks", hook)["id"]
        for branch in branches:
            self.api("POST", "/pulls", {"title": TITLE, "head": branch, "base": "main"})
        wait_for("Gitea's webhooks", lambda: len(pulls) == count)
        self.api("DELETE", f"/hooks/{hook_id}")
        # Its merge checks would compete with the bot for the cores.
        wait_for("the merge checks", lambda: all(self.api("GET", f"/pulls/{number}")["mergeable"] for number in pulls))
        return [pulls[number] for number in sorted(pulls)]

    def comments(self, number: int) -> list[str]:
        return [comment["body"] for comment in self.api("GET", f"/issues/{number}/comments")]

    def inline_comments(self, number: int) -> list[str]:
        reviews = (review for review in self.api("GET", f"/pulls/{number}/reviews") if review["state"] != "PENDING")
        paths = (f"/pulls/{number}/reviews/{review['id']}/comments" for review in reviews)
        return [comment["body"] for path in paths for comment in self.api("GET", path)]


class Exchange(NamedTuple):
    method: str
    path: str
    body: bytes
    status: int
    answered_at: float

    @property
    def is_api(self) -> bool:
        return self.path.startswith("/api/v1/")

    @property
    def writes_comment(self) -> bool:
        is_write = self.method in ("POST", "PATCH") and self.status < 300
        return is_write and re.search(r"/(comments|reviews)(/\d+)?$", self.path) is not None


class Proxy:
    def __init__(self) -> None:
        self.exchanges: list[Exchange] = []
        gitea = os.environ["GITEA_URL"]
        proxy = self

        class Forward(Handler):
            def forward(self) -> None:
                body, upstream = self.body(), connect(gitea)
                upstream.request(self.command, self.path, body or None, end_to_end(self.headers.items()))
                response = upstream.getresponse()
                answer = response.read()
                upstream.close()
                proxy.exchanges.append(Exchange(self.command, self.path, body, response.status, time.monotonic()))
                # A link to the next page must not lead around us.
                headers = end_to_end(response.getheaders()).items()
                self.reply(response.status, answer, [(name, text.replace(gitea, proxy.url)) for name, text in headers])

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

        self.url: str = serve(Forward)


def end_to_end(headers: list[tuple[str, str]]) -> dict[str, str]:
    return {name: value for name, value in headers if name.lower() not in HOP_HEADERS}
