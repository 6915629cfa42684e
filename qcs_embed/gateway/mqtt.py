"""Messages from a broker, and records back to one."""

import logging
import re
import time
from collections.abc import Iterator, Sequence
from secrets import token_hex
from threading import Event
from typing import Any, Self
from urllib.parse import quote

import msgspec
import paho.mqtt.client as paho

from qcs_embed.errors import CheckError, InputError
from qcs_embed.gateway.broker import Broker, Connection
from qcs_embed.gateway.envelopes import UPLINK_TOPICS, unwrap
from qcs_embed.gateway.messages import PATIENCE, Message, Unreadable, Uplink
from qcs_embed.gateway.records import Record

_log = logging.getLogger(__name__)
_TICK = 0.1  # seconds between looks at the stop flag
_BATCH = 64  # messages
_UNCONFIRMED = 256  # records
_SHARED = re.compile(r"^\$(share/[^/]+|queue)/")  # the second is EMQX's
_LEVEL = r"[^+#/\x00-\x1f\x7f-\x9f]*"


def _read(message: paho.MQTTMessage) -> Message:
    try:
        read = unwrap(message.topic, bytes(message.payload))
    except UnicodeDecodeError:
        return Unreadable("unknown", "the topic is not UTF-8", bytes(message.payload))
    return read._replace(redelivered=True) if message.dup and isinstance(read, Uplink) else read


def is_shared(topics: Sequence[str]) -> bool:
    """Whether the broker deals these messages out among several receivers."""
    return any(_SHARED.match(topic) for topic in topics)


class _Subscription:
    def __init__(self, broker: Broker, topics: Sequence[str], client_id: str) -> None:
        self.topics, self._lasting = list(topics), bool(client_id)
        self._inbox, self._ended = list[paho.MQTTMessage](), False
        self._warned = False
        self.connection = Connection(broker, client_id, self._subscribe)
        self.client = self.connection.client
        self.client.on_message = lambda _, __, message: self._inbox.append(message)
        self.client.on_subscribe = self._subscribed
        self.client.on_unsubscribe = lambda *_: setattr(self, "_ended", True)

    def _subscribe(self) -> None:
        self.client.subscribe([(topic, 1) for topic in self.topics])

    def _subscribed(self, _: Any, __: Any, ___: Any, reasons: list[Any], ____: Any) -> None:
        """One is enough: The Things Stack refuses ChirpStack's topic."""
        granted = [topic for topic, reason in zip(self.topics, reasons, strict=False) if not reason.is_failure]
        if not granted:
            raise InputError(f"{self.connection.broker} refused every topic. Check --topic, and the user's rights.")
        _log.info("Listening to %s", ", ".join(granted))

    def batch(self) -> Iterator[list[Message]]:
        """Yields once. The broker learns that the messages arrived only after the caller has dealt with them."""
        self.connection.pump(_TICK)
        while len(self._inbox) < _BATCH and self.connection.has_news() and not self.client.loop_read():
            pass
        received, self._inbox = self._inbox, []
        if not self._warned:
            self._warn_if_nothing_is_kept(received)
        yield list(map(_read, received))
        for message in received:
            self.client.ack(message.mid, message.qos)

    def _warn_if_nothing_is_kept(self, received: Sequence[paho.MQTTMessage]) -> None:
        """The sender's QoS counts as well as ours, so only a message can tell."""
        if any(message.qos == 0 for message in received):
            cause, remedy = "Messages come at QoS 0", "Have them sent at QoS 1 if you can, and give --client-id"
        elif received and not self._lasting:
            cause, remedy = "There is no --client-id", "Give one"
        else:
            return
        _log.warning("%s, so the broker keeps nothing while the receiver is away. %s", cause, remedy)
        self._warned = True

    def drain(self) -> Iterator[list[Message]]:
        """All that the broker has sent comes before its answer to an unsubscribe."""
        if not self.client.is_connected():
            return
        # A lasting subscription must stay, so the question is then about a topic that is not in it.
        self.client.unsubscribe(token_hex() if self._lasting else self.topics)
        while not self._ended and self.connection.has_news(PATIENCE):
            yield from self.batch()
        while not self._lasting and self.connection.has_news(_TICK):  # what it had queued for us
            yield from self.batch()


def from_mqtt(broker: Broker, stop: Event, topics: Sequence[str] = (), client_id: str = "") -> Iterator[list[Message]]:
    """Batches, empty ones too, until `stop` is set. With no topics, it takes both network servers' uplinks."""
    if broker.path:
        raise InputError("The URL of --mqtt ends after the port. Give topics with --topic.")
    for topic in topics:
        if not topic or not re.fullmatch(rf"((\+|{_LEVEL})/)*(\+|#|{_LEVEL})", topic):
            raise InputError(
                f"--topic {topic!r} is not an MQTT filter. Let + stand for a whole level, and # for the rest."
            )
    subscription = _Subscription(broker, topics or UPLINK_TOPICS, client_id)
    with subscription.connection:
        while not stop.is_set():
            yield from subscription.batch()
        yield from subscription.drain()


def check_no_feedback(topics: Sequence[str], target: Broker) -> None:
    """Even for two brokers, since they may be one under two names, or bridged."""
    for topic in topics or UPLINK_TOPICS:
        pattern = _SHARED.sub("", topic)
        # A device could be named like any level of the filter.
        if any(paho.topic_matches_sub(pattern, f"{target.path}/{level}") for level in pattern.split("/")):
            raise InputError(
                f"The topic {topic} covers {target.path}/DEVICE, so the receiver would hear its own output.\n"
                "Give a narrower --topic, or publish under another prefix."
            )


class Publisher:
    """An output that sends each record, as JSON at QoS 1, to the broker's path and then the device's name."""

    def __init__(self, broker: Broker, stop: Event) -> None:
        if not re.fullmatch(rf"(?=[^$]){_LEVEL}(/{_LEVEL})*", broker.path):
            raise InputError(
                "The URL of --publish must end in a topic prefix with no wildcard, as in mqtt://HOST/decoded."
            )
        self._connection, self._stop, self._unconfirmed = Connection(broker), stop, 0
        self._connection.client.on_publish = self._confirmed

    def __enter__(self) -> Self:
        self._connection.__enter__()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if not error:
                self._wait(0)
        finally:
            self._connection.__exit__()

    def __call__(self, records: Sequence[Record]) -> None:
        for record in records:
            topic = f"{self._connection.broker.path}/{quote(record.device, safe='')}"
            self._connection.client.publish(topic, msgspec.json.encode(record), qos=1)
            self._unconfirmed += 1
        self._connection.pump(0)
        self._wait(_UNCONFIRMED)

    def _confirmed(self, *_: Any) -> None:
        self._unconfirmed -= 1

    def _wait(self, most: int) -> None:
        """While the broker is away this holds up the source, so memory stays bounded. Only an ending run gives up."""
        deadline = time.monotonic() + PATIENCE
        while self._unconfirmed > most:
            self._connection.pump(_TICK)
            if most and not self._stop.is_set():
                deadline = time.monotonic() + PATIENCE
            elif time.monotonic() > deadline:
                raise CheckError(
                    f"{self._connection.broker} did not confirm {self._unconfirmed} records, which may be lost.\n"
                    "Give --out as well, to keep a copy."
                )
