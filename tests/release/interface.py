"""What programs may rely on, described so that two versions can be compared."""

import inspect

import typer

import groundqa
import groundqa.ticks
from groundqa_cli.main import command_line


def describe(api):
    """A set of lines, such as `groundqa eval --blind`. A later version may add lines only."""
    lines = list(_commands(typer.main.get_command(command_line()), "groundqa"))
    lines += _routes(api.app.openapi())
    lines += [f"setting {name}" for name in type(api.settings).model_fields]
    lines += _python("groundqa.Client", groundqa.Client)
    for name in groundqa.ticks.__all__:
        lines += _python(f"groundqa.ticks.{name}", getattr(groundqa.ticks, name))
    return set(lines)


def lost_keys(old, new, path=""):
    """The keys of a JSON document that a newer one lacks, or holds as another type."""
    if old is None or new is None:
        return []
    if _json_type(old) != _json_type(new):
        return [f"{path} is no longer {_json_type(old).__name__}"]
    if isinstance(old, list):
        return lost_keys(old[0], new[0], f"{path}[0]") if old and new else []
    if not isinstance(old, dict):
        return []
    lost = [f"{path}.{key}" for key in old if key not in new]
    for key in old.keys() & new.keys():
        lost += lost_keys(old[key], new[key], f"{path}.{key}")
    return lost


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
    for attribute, member in inspect.getmembers(value):
        if attribute == "__init__" or not attribute.startswith("_"):
            yield f"{name}.{attribute}"
            if inspect.isfunction(member) or inspect.ismethod(member):
                for position, parameter in enumerate(inspect.signature(member).parameters.values()):
                    is_named = parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
                    yield f"{name}.{attribute} {'*' if is_named else position} {parameter.name}"
