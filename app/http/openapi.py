"""The parts of the OpenAPI document that FastAPI cannot see.

The analysis routes read raw bytes for speed, and errors and the key are handled outside the
routes, so their schemas are added here.
"""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from app.analyses import ANALYSES
from app.body import MEDIA_TYPES
from app.datasets.formats import COMPRESSED_SUFFIXES, CONTENT_ENCODINGS, FORMATS
from app.errors import Problem
from app.http import problems
from app.http.access import OPEN_PATHS
from app.http.descriptions import describe
from app.http.named_examples import named_examples

Json = dict[str, Any]

ERRORS = {
    "4XX": "The request was refused. `code` says why; after a 429, wait for `Retry-After`.",
    "5XX": "The store is down (503, with `Retry-After`) or the disk is full (507).",
}


def complete(document: Json, needs_key: bool) -> None:
    models: list[tuple[type[BaseModel], JsonSchemaMode]] = [(Problem, "serialization")]
    for analysis in ANALYSES:
        models += [(analysis.request, "validation"), (analysis.result, "serialization")]
    refs, definitions = models_json_schema(models, ref_template="#/components/schemas/{model}")
    components = document.setdefault("components", {})
    schemas = components["schemas"] = components.get("schemas", {}) | definitions["$defs"]
    for name in ("HTTPValidationError", "ValidationError"):
        schemas.pop(name, None)

    for analysis in ANALYSES:
        request = refs[analysis.request, "validation"]
        inline = schemas[request["$ref"].rpartition("/")[2]].get("examples", [])
        examples = named_examples(analysis.name, inline)
        path = f"/v1/{analysis.name}"
        for route in {path, f"{path}/jobs"} & document["paths"].keys():
            document["paths"][route]["post"]["requestBody"] = _request_body(request, examples)
        reply = document["paths"][path]["post"]["responses"]["200"]
        reply["content"] = {"application/json": {"schema": refs[analysis.result, "serialization"]}}

    _name_suffixes(document["paths"]["/v1/datasets"]["post"])
    describe(document)
    problem = {problems.MEDIA_TYPE: {"schema": refs[Problem, "serialization"]}}
    if needs_key:
        components["securitySchemes"] = {"apiKey": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            _describe_errors(operation["responses"], problem)
            if needs_key and path not in OPEN_PATHS:
                operation["security"] = [{"apiKey": []}]


def _request_body(schema: Json, examples: Json) -> Json:
    binary = {"schema": {"type": "string", "format": "binary"}}
    content: Json = dict.fromkeys(MEDIA_TYPES, binary)
    content["application/json"] = {"schema": schema, "examples": examples}
    return {"required": True, "content": content}


def _name_suffixes(upload: Json) -> None:
    """Which Content-Type and Content-Encoding a file's name calls for. The workbench reads this."""
    types = {
        suffix: media_types.split()[0]
        for _, media_types, suffixes in FORMATS.values()
        for suffix in suffixes.split()
    }
    headers = {codec: header for header, codec in CONTENT_ENCODINGS.items()}
    encodings = {suffix: headers[codec] for suffix, codec in COMPRESSED_SUFFIXES.items()}
    upload["x-suffixes"] = {"Content-Type": types, "Content-Encoding": encodings}


def _describe_errors(replies: Json, content: Json) -> None:
    if "application/json" in replies.get("422", {}).get("content", {}):
        del replies["422"]  # FastAPI's own, which is never sent.
    replies |= {code: {"description": why} for code, why in ERRORS.items()}
    for code, reply in replies.items():
        if code >= "4":
            reply["content"] = content
