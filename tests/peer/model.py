"""An OpenAI-compatible model that reports the same two findings to either bot, in the form that each one reads."""

import json
import time
from typing import NamedTuple

from loopback import Handler, Json, serve


class Finding(NamedTuple):
    path: str
    line: int
    code: str
    text: str


FINDINGS = [
    Finding(
        "src/flask/ctx.py",
        504,
        'collect_errors.raise_any("Errors during context teardown")',
        "Groups are nested, so a caller cannot catch the original error.",
    ),
    Finding("src/flask/helpers.py", 670, "raise self.errors[0]", "Every failure but the first is lost on Python 3.10."),
]
SUMMARY = "Runs every teardown callback even if one fails."
REMEDY = "Keep each error visible"


class Model:
    def __init__(self) -> None:
        self.delay = 0.0
        self.steps: list[str] = []
        model = self

        class Completions(Handler):
            def do_POST(self) -> None:
                prompt = text_of(json.loads(self.body())["messages"])
                if step := self.headers["X-Deputy-Step"]:
                    text = answer_deputy(step, prompt)
                else:
                    step, text = answer_peer(prompt)
                model.steps.append(step)
                time.sleep(model.delay)
                self.reply(200, json.dumps(completion(prompt, text)).encode(), [("Content-Type", "application/json")])

        self.url = serve(Completions) + "/v1"


def text_of(content: Json) -> str:
    if isinstance(content, list):
        return "\n".join(map(text_of, content))
    if isinstance(content, dict):
        return text_of(content.get("content") or content.get("text"))
    return str(content or "")


def completion(prompt: str, text: str) -> Json:
    asked, said = len(prompt) // 4, len(text) // 4
    return {
        "id": "scripted",
        "object": "chat.completion",
        "created": 0,
        "model": "scripted",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": asked, "completion_tokens": said, "total_tokens": asked + said},
    }


def answer_deputy(step: str, prompt: str) -> str:
    if step == "summary":
        return SUMMARY
    if step.endswith("/review"):
        return "My notes on the change."
    comments = ""
    if step == "verify":
        shown = prompt.rpartition("<review><comments>")[2]
        comments = "".join(shown.rpartition("</comment>")[:2])
    elif step == "error/reflect":
        comments = "".join(
            f"<comment><description>{finding.text}</description><file_path>{finding.path}</file_path>"
            f"<line_number>{finding.line}</line_number><confidence_score>0.95</confidence_score>"
            "<bucket>bug</bucket></comment>"
            for finding in FINDINGS
        )
    return f"<review><comments>{comments}</comments></review>"


def answer_peer(prompt: str) -> tuple[str, str]:
    """PR-Agent names no step, so we go by a field that it asks for."""
    for step, field, answer in PEER_ANSWERS:
        if field in prompt:
            return step, yaml_of(answer)
    return "unknown", ""


def yaml_of(value: Json, indent: str = "") -> str:
    """Block style, as a model writes it, so that none of PR-Agent's repairs is needed."""
    if isinstance(value, dict):
        return "".join(f"\n{indent}{key}: {yaml_of(item, indent + '  ')}" for key, item in value.items())
    if isinstance(value, list):
        return "".join(f"\n{indent}- {yaml_of(item, indent + '  ').lstrip()}" for item in value)
    return json.dumps(value)


DESCRIPTION = {
    "type": ["Bug fix"],
    "description": SUMMARY,
    "title": "Finish teardown",
    "changes_diagram": "```mermaid\nflowchart LR\n  A --> B\n```",
    "pr_files": [
        {"filename": finding.path, "changes_summary": SUMMARY, "changes_title": "Collect errors", "label": "bug fix"}
        for finding in FINDINGS
    ],
}
REVIEW = {
    "estimated_effort_to_review_[1-5]": 2,
    "relevant_tests": "Yes",
    "key_issues_to_review": [
        {
            "relevant_file": finding.path,
            "issue_header": "Fault",
            "issue_content": finding.text,
            "start_line": finding.line,
            "end_line": finding.line,
        }
        for finding in FINDINGS
    ],
    "security_concerns": "No",
}
SUGGESTIONS = [
    {
        "relevant_file": finding.path,
        "language": "python",
        "existing_code": finding.code,
        "suggestion_content": finding.text,
        "improved_code": "raise_each_error()",
        "one_sentence_summary": f"{REMEDY} at {finding.line}",
        "label": "possible issue",
    }
    for finding in FINDINGS
]
SCORES = [
    {
        "suggestion_summary": f"{REMEDY} at {finding.line}",
        "relevant_file": finding.path,
        "relevant_lines_start": finding.line,
        "relevant_lines_end": finding.line,
        "suggestion_score": 8,
        "why": "The fault is real.",
    }
    for finding in FINDINGS
]
# Scoring comes first because its prompt repeats the suggestions.
PEER_ANSWERS: list[tuple[str, str, Json]] = [
    ("score", "suggestion_score", {"code_suggestions": SCORES}),
    ("improve", "one_sentence_summary", {"code_suggestions": SUGGESTIONS}),
    ("review", "key_issues_to_review", {"review": REVIEW}),
    ("describe", "changes_title", DESCRIPTION),
]
