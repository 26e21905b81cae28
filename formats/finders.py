"""The header's look-up function for an op file, whose parameters are the op's fields."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tilewright.tiling.op import Op

_C_TYPES = {"integer": "int64_t", "boolean": "bool", "number": "double", "string": "std::string_view"}


def is_keyed_by_fields(op: Op) -> bool:
    """Whether its geometry is its request's fields in order, as an op file's is."""
    return isinstance(getattr(op.request, "kinds", None), Mapping)


def finders(ops: Iterable[Op], taken: Iterable[str]) -> Iterator[str]:
    """`taken` are the names of the header's own functions."""
    names = set(taken)
    for op in sorted(filter(is_keyed_by_fields, ops), key=lambda op: op.name):
        if (name := "Find" + "".join(word.capitalize() for word in op.name.split("_"))) in names:
            name = f"Find_{op.name}"
        names.add(name)
        fields = op.request.model_json_schema()["properties"]
        # No keyword, and no other parameter, ends in an underscore.
        types = {
            f"{field}_" if field.isascii() else f"field{number}": _c_type(schema)
            for number, (field, schema) in enumerate(fields.items())
        }
        parameters = "".join(f"const {c_type}& {parameter}, " for parameter, c_type in types.items())
        yield (
            f"[[nodiscard]] static inline bool {name}(const Target& target, {parameters}Launch& launch) {{\n"
            f'    return Find("{op.name}", target, detail::GeometryOf({", ".join(types)}), {{}}, launch);\n'
            "}\n\n"
        )


def _c_type(schema: Mapping[str, Any]) -> str:
    if "anyOf" in schema:
        [value] = (arm for arm in schema["anyOf"] if arm.get("type") != "null")
        return f"std::optional<{_c_type(value)}>"
    if "prefixItems" in schema:
        return f"std::tuple<{', '.join(map(_c_type, schema['prefixItems']))}>"
    return f"List<{_c_type(schema['items'])}>" if schema["type"] == "array" else _C_TYPES[schema["type"]]
