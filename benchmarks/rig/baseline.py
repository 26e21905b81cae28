"""The yardstick: a FastAPI route that parses the same body with pydantic, and returns a constant answer."""

import json
import sys
from typing import Any

import uvicorn
from fastapi import FastAPI
from pydantic import create_model


def _type_of(example: Any) -> Any:
    if isinstance(example, dict):
        fields: dict[str, Any] = {name: (_type_of(value), ...) for name, value in example.items()}
        return create_model("Body", **fields)
    return list[_type_of(example[0])] if isinstance(example, list) else type(example)


def main(port: str, example: str, answer: str) -> None:
    app, constant = FastAPI(), json.loads(answer)
    body_type = _type_of(json.loads(example))

    # Without the return annotation, FastAPI would take its slow encoder.
    @app.post("/baseline")
    async def baseline(body: body_type) -> dict[str, Any]:
        return constant

    uvicorn.run(app, port=int(port), log_level="warning", access_log=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
