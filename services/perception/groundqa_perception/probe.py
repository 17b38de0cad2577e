"""`python -m groundqa_perception.probe`: a health check that runs a real inference."""

from typing import Annotated

import typer

from groundqa.errors import GroundQAError
from groundqa.perception.triton import TritonPerception


def probe(
    url: Annotated[str, typer.Argument(help="The server's gRPC address.")] = "127.0.0.1:8001",
    timeout_s: Annotated[float, typer.Option(min=0.1)] = 60,
) -> None:
    """Print the server's models and exit with 0, or print the cause and exit with 1."""
    try:
        server = TritonPerception(url, timeout_s=timeout_s)
        server.check_ready()
    except GroundQAError as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(1) from None
    typer.echo(server.models().model_dump_json())


if __name__ == "__main__":
    typer.run(probe)
