"""listen: the live receiver."""

import argparse
import logging
import os
import signal
from contextlib import ExitStack
from pathlib import Path
from threading import Event

from qcs_embed.cli.shared import Commands, say
from qcs_embed.errors import InputError
from qcs_embed.framing import BAUD

# Each of these options means nothing without the other.
_NEEDS = {"baud": "serial", "topic": "mqtt", "port": "mqtt", "client_id": "mqtt", "append": "out", "key": "cert"}


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser("listen", help="decode live packets from a serial port or an MQTT broker")
    parser.set_defaults(run=_listen)
    parser.add_argument("models", nargs="+", metavar="MODEL", help="a .qcs file or an export for each model in use")
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--serial", metavar="PORT", help="a device, or socket://HOST:PORT")
    add("--mqtt", metavar="URL", help="mqtt://USER@HOST:PORT, or mqtts:// for TLS; the password in QCS_MQTT_PASSWORD")
    add = parser.add_argument_group("input").add_argument
    add("--baud", type=int, help=f"default {BAUD}")
    add("--topic", action="append", help="repeatable (default: the uplinks of The Things Stack and ChirpStack)")
    add("--port", action="append", type=int, metavar="FPORT", help="repeatable: the LoRaWAN ports to decode")
    add("--client-id", metavar="ID", help="have the broker keep messages while the receiver is away")
    add("--max-devices", type=int, metavar="N", help="streams to remember (default 20000)")
    add = parser.add_argument_group("output: standard output, unless --out or --publish is given").add_argument
    add("--out", type=Path, metavar="FILE")
    add("--append", action="store_true", help="add to a file that exists")
    add("--format", choices=("jsonl", "csv"), help="default: csv if FILE ends so, else jsonl")
    add("--publish", metavar="URL", help="mqtt://USER@HOST:PORT/PREFIX; the password in QCS_PUBLISH_PASSWORD")
    add = parser.add_argument_group("TLS").add_argument
    add("--ca-file", type=Path, metavar="PEM", help="an issuer to trust besides the system's")
    add("--cert", type=Path, metavar="PEM", help="the client's certificate")
    add("--key", type=Path, metavar="PEM", help="its key, unless the same file holds it")


def _check(arguments: argparse.Namespace) -> None:
    if any("://" in path for path in arguments.models):
        raise InputError("A URL stands where a MODEL should. Put --mqtt or --publish before it.")
    for option, needed in _NEEDS.items():
        if getattr(arguments, option) and not getattr(arguments, needed):
            raise InputError(f"--{option.replace('_', '-')} goes with --{needed}. Give that too, or leave it out.")
    secure = any(url and url.lower().startswith("mqtts:") for url in (arguments.mqtt, arguments.publish))
    if (arguments.ca_file or arguments.cert) and not secure:
        raise InputError("A certificate was given, but no URL asks for TLS. Start the broker's with mqtts://.")


def _stop_on_signals(stop: Event) -> None:
    """The first signal lets the work in hand finish. A second one does not."""

    def handle(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)


def _listen(arguments: argparse.Namespace) -> None:
    from qcs_embed import gateway
    from qcs_embed.host.exports import open_decoder

    def broker(url: str, variable: str) -> gateway.Broker:
        return gateway.Broker.parse(url, os.environ.get(variable), arguments.ca_file, arguments.cert, arguments.key)

    _check(arguments)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    stop, topics, out = Event(), arguments.topic or (), arguments.out
    if arguments.mqtt is None:
        source = gateway.from_serial(arguments.serial, stop, arguments.baud or BAUD)
    else:
        source = gateway.from_mqtt(broker(arguments.mqtt, "QCS_MQTT_PASSWORD"), stop, topics, arguments.client_id or "")
    target = arguments.publish and broker(arguments.publish, "QCS_PUBLISH_PASSWORD")
    if target and arguments.mqtt:
        gateway.check_no_feedback(topics, target)
    decoders = [open_decoder(path) for path in arguments.models]
    receiver = gateway.Receiver(decoders, arguments.port or (), arguments.max_devices)

    with ExitStack() as stack:
        stack.callback(lambda: say(receiver.summary()) if receiver.counts else None)
        outputs = []
        if out or arguments.format or not target:
            as_csv = arguments.format == "csv" if arguments.format else out and out.suffix.lower() == ".csv"
            place = out, arguments.append
            file = gateway.open_csv(receiver.columns, *place) if as_csv else gateway.open_json_lines(*place)
            outputs.append(stack.enter_context(file))
        if target:
            outputs.append(stack.enter_context(gateway.Publisher(target, stop)))
        _stop_on_signals(stop)
        gateway.listen(source, receiver, outputs)
