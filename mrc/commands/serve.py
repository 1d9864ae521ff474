"""Answer over HTTP with trained models, as Hugging Face's endpoints do."""

from __future__ import annotations

import argparse

from mrc import machine
from mrc.commands import answering, flags
from mrc.commands.console import show
from mrc.serving.limits import Limits
from mrc.settings import values
from mrc_base.errors import UserError
from mrc_base.log import log
from mrc_base.optional import require

_LIMITS = {
    "max_body_bytes": "the most bytes in a request; a larger one gets HTTP 413",
    "max_windows": "the most windows that a request may need; a longer one gets HTTP 413",
    "max_requests": "the most requests in progress at once; further ones get HTTP 429",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    answering.add_model_flag(parser)
    server = parser.add_argument_group("server (MRC_SERVE_TOKEN sets its bearer token)")
    server.add_argument(
        "--host",
        default="127.0.0.1",
        metavar="ADDRESS",
        help="the address to listen on; 0.0.0.0 admits other machines, which must send the "
        "token that the server prints (default: %(default)s)",
    )
    server.add_argument(
        "--no_token",
        action="store_true",
        help="admit other machines without a token, so that anyone can use the model and read "
        "the documents",
    )
    server.add_argument(
        "--port",
        default=8080,
        type=flags.argument_type(values.whole),
        metavar="N",
        help="the port to listen on; 0 picks a free one (default: %(default)s)",
    )
    for name, default in Limits()._asdict().items():
        server.add_argument(
            f"--{name}",
            default=default,
            type=flags.argument_type(values.count),
            metavar="N",
            help=f"{_LIMITS[name]} (default: %(default)s)",
        )
    answering.add_document_flags(parser)
    answering.add_setting_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    if machine.launch().copies > 1:
        raise UserError("serve is one process. Start one for each GPU, each with its own --port.")
    for package in ("fastapi", "uvicorn", "httptools", "prometheus_client"):
        require(package, "serve")

    from mrc.serving.contracts import contract_for
    from mrc.serving.server import Server

    limits = Limits(**{name: getattr(arguments, name) for name in Limits._fields})
    server = Server(arguments.host, arguments.port, limits, arguments.no_token)
    ensemble, cluster, documents = answering.open_models_and_documents(arguments)
    answering.servable(ensemble)
    contract = contract_for(ensemble.models[0], documents)
    log.info(f"Serving {contract.name} with {len(ensemble.models)} model(s)")
    server.run(contract, ensemble.load(cluster), announce=show)
    return 0
