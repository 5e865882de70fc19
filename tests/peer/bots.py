"""How each bot is started, and how we know that it has done its work."""

import json
import os
import signal
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gitea import WEBHOOK_SECRET, Exchange, Repository
from loopback import Failure, call, free_address, request, wait_for
from model import FINDINGS, REMEDY, SUMMARY

ADMIN_TOKEN = "admin-token-for-the-benchmark"
AGENTS = ["error", "security", "business", "performance", "consistency", "maintainability", "communication"]


class Bot(ABC):
    name: str
    health_path: str
    webhook_path: str
    # Each must be asked of the model for each pull request.
    steps: list[str]

    def __init__(self, installation: Path) -> None:
        self.installation = installation
        self.address = free_address()
        self.url = f"http://{self.address}"

    @abstractmethod
    def launch(self, home: Path, forge: str, model: str) -> tuple[list[str], dict[str, str]]:
        """The command, and its environment."""

    @abstractmethod
    def ends_review(self, exchange: Exchange) -> bool: ...

    @abstractmethod
    def faults(self, repository: Repository, number: int) -> Iterator[str]: ...

    @contextmanager
    def running(self, home: Path, forge: str, model: str) -> Iterator[int]:
        command, settings = self.launch(home, forge, model)
        # Nothing listens there, so a download or telemetry fails on this machine.
        closed = f"http://{free_address()}"
        proxies = {"http_proxy": closed, "https_proxy": closed, "all_proxy": closed, "no_proxy": "127.0.0.1"}
        environment = {"PATH": os.environ["PATH"], "HOME": str(home), **proxies, **settings}
        environment |= {name.upper(): value for name, value in proxies.items()}
        log = home / "log"
        with log.open("w") as output:
            process = subprocess.Popen(
                command, cwd=home, env=environment, stdout=output, stderr=output, start_new_session=True
            )

        def is_up() -> bool:
            if process.poll() is not None:
                raise Failure("it did not start")
            with suppress(ConnectionError):
                request("GET", self.url + self.health_path, {})
                return True
            return False

        try:
            wait_for("it to start", is_up)
            yield process.pid
        except Failure as failure:
            ending = "\n".join(line[:400] for line in log.read_text(errors="replace").splitlines()[-30:])
            raise Failure(f"{self.name}: {failure}\nThe end of its log:\n{ending}") from failure
        finally:
            process.terminate()
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


class Deputy(Bot):
    name = "Diff Deputy"
    health_path = "/healthz"
    webhook_path = "/webhooks/gitea"
    steps = [*(f"{agent}/review" for agent in AGENTS), "verify", "summary"]

    def launch(self, home: Path, forge: str, model: str) -> tuple[list[str], dict[str, str]]:
        settings = {
            "server.admin_token": ADMIN_TOKEN,
            "server.data_dir": str(home / "data"),
            "queue.workers": 30,
            "queue.debounce_secs": 0,
            "embeddings.model": os.environ["EMBEDDINGS_MODEL"],
            "models.default.provider": "openai-compatible",
            "models.default.base_url": model,
            "models.default.model": "scripted",
            "forges.gitea.kind": "gitea",
            "forges.gitea.url": forge,
            "forges.gitea.token": os.environ["GITEA_BOT_TOKEN"],
            "forges.gitea.webhook_secret": WEBHOOK_SECRET,
        }
        config = home / "deputy.toml"
        config.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
        return [str(self.installation), "serve", "--config", str(config)], {"DEPUTY_SERVER__LISTEN": self.address}

    def ends_review(self, exchange: Exchange) -> bool:
        is_status = exchange.method == "POST" and "/statuses/" in exchange.path
        return is_status and json.loads(exchange.body)["state"] != "pending"

    def faults(self, repository: Repository, number: int) -> Iterator[str]:
        if not any(SUMMARY in comment for comment in repository.comments(number)):
            yield "no summary"
        inline = "".join(repository.inline_comments(number))
        if any(inline.count(finding.text) != 1 for finding in FINDINGS):
            yield "not one inline comment for each finding"
        reviews = call("GET", f"{self.url}/api/v1/reviews?limit=200", f"Bearer {ADMIN_TOKEN}")["reviews"]
        outcomes = [review["outcome"] for review in reviews if review["number"] == number]
        if outcomes != ["complete"]:
            yield f"the outcomes are {outcomes}"


class PrAgent(Bot):
    name = "PR-Agent"
    health_path = "/openapi.json"
    webhook_path = "/api/v1/gitea_webhooks"
    steps = ["describe", "review", "improve", "score"]

    def launch(self, home: Path, forge: str, model: str) -> tuple[list[str], dict[str, str]]:
        packages = next(self.installation.glob("lib/python3*/site-packages"))
        # As its container image starts it, but on loopback.
        command = [str(self.installation / "bin/python"), "-m", "gunicorn", "-k", "uvicorn.workers.UvicornWorker"]
        command += ["-c", str(packages / "pr_agent/servers/gunicorn_config.py"), "--bind", self.address]
        return [*command, "pr_agent.servers.gitea_app:app"], {
            "CONFIG__GIT_PROVIDER": "gitea",
            "CONFIG__MODEL": "openai/scripted",
            "CONFIG__FALLBACK_MODELS": "[]",
            "CONFIG__CUSTOM_MODEL_MAX_TOKENS": "200000",
            "OPENAI__API_BASE": model,
            "OPENAI__KEY": "unused",
            "GITEA__URL": forge,
            "GITEA__PERSONAL_ACCESS_TOKEN": os.environ["GITEA_BOT_TOKEN"],
            "GITEA__WEBHOOK_SECRET": WEBHOOK_SECRET,
            # Both would be downloaded otherwise.
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "TIKTOKEN_CACHE_DIR": str(packages / "litellm/litellm_core_utils/tokenizers"),
            "HF_HUB_OFFLINE": "1",
        }

    def ends_review(self, exchange: Exchange) -> bool:
        return exchange.writes_comment and REMEDY.encode() in exchange.body

    def faults(self, repository: Repository, number: int) -> Iterator[str]:
        if SUMMARY not in repository.api("GET", f"/pulls/{number}")["body"]:
            yield "no description"
        complete = [text for text in repository.comments(number) if all(finding.text in text for finding in FINDINGS)]
        if not any(REMEDY not in text for text in complete):
            yield "no review with both findings"
        if not any(REMEDY in text for text in complete):
            yield "no suggestions for both findings"
