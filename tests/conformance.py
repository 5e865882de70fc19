#!/usr/bin/env python3
"""Checks our requests and the fakes' answers against the vendors' own descriptions.

Usage: conformance.py TRAFFIC SPECS

TRAFFIC is what the tests wrote to DEPUTY_TRAFFIC. SPECS has a file for each service to check, named after it.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import graphql
import yaml
from jsonschema import Draft4Validator

Json = Any
READERS: dict[str, Callable[[str], Json]] = {".json": json.loads, ".yaml": yaml.safe_load, ".graphql": str}

# Where a description is wrong about the real service: the service, and a pattern for the complaint.
KNOWN_GAPS: list[tuple[str, str]] = [
    # The recorded payloads have these fields, and paths as strings.
    ("bitbucket", r"\.(nickname|description): no such field"),
    ("bitbucket-dc", r"answer\.(author|values\.comment(Action|Anchor)?): no such field"),
    ("bitbucket-dc", r"anchor\.(path|srcPath): breaks type"),
    # Paging and permission filters are described only in prose.
    ("bitbucket", r"no parameter page(len)?$"),
    ("bitbucket-dc", r"/(changes|users)( answer\.(values|isLastPage)|: no parameter (limit|permission\.))"),
    # Requests are described by the schemas of answers, which always have a type.
    ("bitbucket", r"request(\.parent)?: lacks type"),
    # Newer than version 9.2, which the description is of.
    ("bitbucket-dc", r"multilineSpan: no such field"),
    # It shows lists as one item, and calls untyped fields strings. The recorded payloads and its manual do not.
    ("gitlab", r"(discussions|versions|award_emoji) answer: breaks type"),
    ("gitlab", r"answer\.(notes|id|position|resolved|system|draft|access_level|\w+_project_id): breaks type"),
    ("gitlab", r"statuses/\{sha\}: never answers 201"),
    # Its prose and its example show a list, and its schema one item.
    ("jira", r"/remotelink answer: breaks type"),
]


class Description:
    def __init__(self, document: Json) -> None:
        self.document = document
        self.paths = [(self.pattern(path), path) for path in document["paths"]]
        self.paths.sort(key=lambda entry: entry[1].count("{"))

    @staticmethod
    def pattern(path: str) -> re.Pattern[str]:
        parts = re.split(r"\{[^}]+\}", path.removeprefix("/api/v4"))
        return re.compile("[^/]+".join(map(re.escape, parts)))

    def resolve(self, node: Json) -> Json:
        while isinstance(node, dict) and "$ref" in node:
            place, node = node["$ref"], self.document
            for key in place.split("/")[1:]:
                node = node[key.replace("~1", "/")]
        return node

    def check(self, exchange: Json) -> Iterator[str]:
        method = exchange["method"].lower()
        paths = (path for pattern, path in self.paths if pattern.fullmatch(exchange["path"]))
        path = next((path for path in paths if method in self.document["paths"][path]), None)
        if path is None:
            yield f"{method} {exchange['path']}: no such operation"
            return
        item = self.document["paths"][path]
        operation, name = item[method], f"{method} {path}"
        parameters = [self.resolve(entry) for entry in item.get("parameters", []) + operation.get("parameters", [])]
        known = {entry["name"] for entry in parameters}
        yield from (f"{name}: no parameter {key}" for key in exchange["query"] if key not in known)
        for entry in parameters:
            if entry["in"] == "query" and entry.get("required") and entry["name"] not in exchange["query"]:
                yield f"{name}: lacks parameter {entry['name']}"
        if exchange["request"]:
            in_body = (entry for entry in parameters if entry["in"] == "body")
            sent: Json = operation.get("requestBody") or next(in_body, {})
            yield from self.compare(exchange["request"], self.schema_of(sent), f"{name} request")
        if exchange["status"] < 300:
            answer = operation["responses"].get(str(exchange["status"]))
            if answer is None:
                yield f"{name}: never answers {exchange['status']}"
            else:
                yield from self.compare(exchange["response"], self.schema_of(answer), f"{name} answer")

    def schema_of(self, body: Json) -> Json:
        body = self.resolve(body)
        return next(iter(body.get("content", {}).values()), body).get("schema", {})

    def flatten(self, schema: Json) -> Json:
        schema = dict(self.resolve(schema))
        for part in map(self.flatten, schema.pop("allOf", [])):
            properties = part.get("properties", {}) | schema.get("properties", {})
            required = part.get("required", []) + schema.get("required", [])
            schema = part | schema | {"properties": properties, "required": required}
        return schema

    def compare(self, value: Json, schema: Json, place: str) -> list[str]:
        """Stricter than JSON Schema about unknown fields. An answer may leave out fields, as the fakes do."""
        schema = self.flatten(schema)
        choices = schema.get("oneOf") or schema.get("anyOf")
        if value is None:
            return []
        if choices and "properties" not in schema:
            return min((self.compare(value, choice, place) for choice in choices), key=len)
        rules = {key: schema[key] for key in ("type", "enum", "maxLength", "minimum") if key in schema}
        if rules.get("type") not in ("string", "integer", "number", "boolean", "array", "object"):
            rules.pop("type", None)
        faults = [f"{place}: breaks {error.validator}" for error in Draft4Validator(rules).iter_errors(value)]
        if isinstance(value, list) and not faults:
            faults += [fault for item in value for fault in self.compare(item, schema.get("items", {}), place)]
        if isinstance(value, dict) and schema.get("properties"):
            for key, field in value.items():
                if key in schema["properties"]:
                    faults += self.compare(field, schema["properties"][key], f"{place}.{key}")
                else:
                    faults.append(f"{place}.{key}: no such field")
            if " request" in place:
                faults += [f"{place}: lacks {key}" for key in schema.get("required", []) if key not in value]
        return faults


def check(service: str, document: Json, exchanges: list[Json]) -> Counter[str]:
    if service == "sarif":
        validator = Draft4Validator(document)
        return Counter(error.message for log in exchanges for error in validator.iter_errors(log["response"]))
    if service == "github-graphql":
        schema = graphql.build_schema(document, assume_valid=True)
        queries = (graphql.parse(exchange["request"]) for exchange in exchanges)
        return Counter(error.message for query in queries for error in graphql.validate(schema, query))
    description = Description(document)
    return Counter(fault for exchange in exchanges for fault in description.check(exchange))


def main(traffic: Path, specs: Path) -> int:
    exchanges = [json.loads(line) for line in set(traffic.read_text().splitlines())]
    files = sorted(file for file in specs.iterdir() if file.suffix in READERS)
    failed = not files
    for file in files:
        service = file.stem
        own = [exchange for exchange in exchanges if exchange["service"] == service]
        document = READERS[file.suffix](file.read_text())
        gaps = [pattern for name, pattern in KNOWN_GAPS if name == service]
        faults = [fault for fault in check(service, document, own) if not any(re.search(gap, fault) for gap in gaps)]
        print(f"{service}: {len(own)} exchanges, {len(faults)} faults", *sorted(faults), sep="\n  ")
        failed |= bool(faults) or not own
    unchecked = {exchange["service"] for exchange in exchanges} - {file.stem for file in files}
    print("no description given for:", ", ".join(sorted(unchecked)) or "none")
    return int(failed)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
