"""What programs may rely on, described so that two versions can be compared."""

import inspect
import json

import pytest
import typer

import groundqa
import groundqa.plugins
import groundqa.ticks
from groundqa_cli.main import command_line


def describe(api):
    """A set of lines, such as `groundqa eval --blind`. A later version may add lines only."""
    lines = list(_commands(typer.main.get_command(command_line()), "groundqa"))
    lines += _routes(api.app.openapi())
    lines += [f"setting {name}" for name in type(api.settings).model_fields]
    for module in (groundqa, groundqa.plugins, groundqa.ticks):
        for name in set(module.__all__) - {"__version__"}:
            lines += _python(f"{module.__name__}.{name}", getattr(module, name))
    return set(lines)


def differences(old, new, path="", facts=()):
    """Where a newer JSON document lacks a key or an item, or holds it as another type or as null.

    The values under the keys in `facts` must be equal too.
    """
    if old is None:
        return []
    if _json_type(old) != _json_type(new):
        return [f"{path} is no longer {_json_type(old).__name__}: {new!r:.80}"]
    found = []
    if isinstance(old, list):
        if len(new) < len(old):
            return [f"{path} has {len(new)} items of {len(old)}"]
        by_id = {item["id"]: item for item in new if _id_of(item)}  # these may change places
        for at, item in enumerate(old):
            found += differences(item, by_id.get(_id_of(item), new[at]), f"{path}[{at}]", facts)
    elif isinstance(old, dict):
        for key, value in old.items():
            if key not in new:
                found.append(f"{path}.{key} is gone")
            elif key not in facts or _holds_objects(value):
                found += differences(value, new[key], f"{path}.{key}", facts)
            elif new[key] != pytest.approx(value):
                found.append(f"{path}.{key} was {value!r:.80} and is {new[key]!r:.80}")
    return found


def read_dataset(path, split=None, generated_labels=False):
    """Each documented field of each case, as JSON."""
    fields = "id image images question choices family objects recording frame_index range_m"
    rows = [
        {field: getattr(case, field) for field in fields.split()}
        | {"type": case.answer.type, "value": case.answer.value}
        for case in groundqa.open_dataset(path, split, generated_labels=generated_labels)
    ]
    return json.loads(json.dumps(rows))


def _id_of(item):
    return item.get("id") if isinstance(item, dict) else None


def _holds_objects(value):
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, dict | list) for item in items)


def _json_type(value):
    return float if type(value) is int else type(value)


def _commands(command, name):
    yield name
    for parameter in command.params:
        flags = [*parameter.opts, *parameter.secondary_opts]
        yield from (f"{name} {flag}" for flag in flags if flag.startswith("-"))
    for child_name, child in getattr(command, "commands", {}).items():
        yield from _commands(child, f"{name} {child_name}")


def _routes(openapi):
    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            yield route
            for parameter in operation.get("parameters", ()):
                if parameter["in"] != "path":
                    yield f"{route} {parameter['in']} {parameter['name']}"
            for body in operation.get("requestBody", {}).get("content", {}).values():
                yield from (f"{route} body {key}" for key in _keys(body["schema"], openapi))


def _keys(schema, openapi):
    if "$ref" in schema:
        schema = openapi["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    return schema.get("properties", ())


def _python(name, value):
    yield name
    if inspect.isroutine(value):
        for position, parameter in enumerate(inspect.signature(value).parameters.values()):
            is_named = parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
            yield f"{name} {'*' if is_named else position} {parameter.name}"
        return
    for attribute, member in inspect.getmembers(value):
        if attribute == "__init__" or not attribute.startswith("_"):
            is_ours = inspect.isfunction(member) or inspect.ismethod(member)
            yield from (
                _python(f"{name}.{attribute}", member) if is_ours else [f"{name}.{attribute}"]
            )
