"""Our own parsers under damaged input. QCS_FUZZ_SCALE multiplies the inputs, and QCS_FUZZ_SEED varies them."""

import base64
import dataclasses
import hashlib
import json
import os
import random
import re
from collections import Counter
from functools import reduce
from operator import getitem

import models
import numpy as np
import pytest
from chains import CHAINS
from models import FROZEN_RECIPES as RECIPES
from msgspec.structs import replace
from programs import FROZEN, SANITIZE, TESTS, as_lines, build, export, frozen, packets_in, run, transcript

import qcs_embed as qcs
from qcs_embed import modelfile, reference
from qcs_embed.codec.network import Guard
from qcs_embed.codegen import generator
from qcs_embed.errors import InputError
from qcs_embed.host import native
from qcs_embed.limits import MAX_PACKET
from qcs_embed.model.packet import max_frames
from qcs_embed.model.repair import Repair
from qcs_embed.verification.compare import play, play_extras

pytestmark = pytest.mark.slow

SCALE, SEED = (int(os.environ.get(f"QCS_FUZZ_{name}", 1)) for name in ("SCALE", "SEED"))
OPTIMIZE = "-O1" if SCALE > 1 else "-O0"  # in a short run, compiling takes longest
ASSERTS = "-DQCS_ASSERT=assert", "-include", "assert.h"
CANARY = "smuggled"
TEXTS = [
    f"{end}{CANARY}{end}" for end in ("*/", "*\\\n/", "*??/\n/", "\n#error ", '"', "\0", "\u2028", "/*", "{{7*7}}")
]
NUMBERS = [
    0,
    1,
    2,
    3,
    -1,
    -2,
    31,
    32,
    255,
    256,
    1024,
    16000,
    2**15,
    2**16,
    2**30,
    2**31,
    -(2**31),
    2**63,
    2**64,
    10**400,
]
FRACTIONS = [0.0, -0.0, 0.5, -1.5, 2.0**24, 2.0**-24, 5e-324, 9e299, -9e299, 1.7e308, 1 - 2.0**31, float("nan")]


def fuzz(program, inputs, given=b""):
    """A run that never reached some outcome would prove little."""
    words = run(program, SEED, inputs, given=given).split()
    outcomes = dict(zip(words[::2], map(int, words[1::2]), strict=True))
    print(outcomes)
    assert outcomes["inputs"] >= inputs
    assert min(outcomes.values()) > 0


@pytest.mark.parametrize("kind", RECIPES)
def test_c_decoder_survives_damaged_packets(need, tmp_path, monkeypatch, kind):
    data, rows, text = frozen(kind)
    model = modelfile.loads(data)
    packets = [packet for size in (20, 51, 11) for packet in reference.encode(model, rows, size, 8 * model.codec.hop)]
    packets = packets[:700] + packets_in(text)[:100] + play(reference.Encoder(model), model, rows[:60])[:200]
    for frames in (max_frames(model.codec), max_frames(model.codec) + 1):  # what the caller's arrays hold, and more
        monkeypatch.setattr("qcs_embed.model.packet.max_frames", lambda _, frames=frames: frames)
        silence = np.zeros((2 * frames * model.codec.hop + 9, rows.shape[1]), np.int16)
        packets.append(reference.encode(model, silence, MAX_PACKET)[1])
    sources = export(model, tmp_path, sides=["decoder"])
    program = build(need("gcc"), tmp_path / "fuzz", OPTIMIZE, *SANITIZE, *ASSERTS, *sources, TESTS / "fuzz/decoder.c")
    fuzz(program, 10_000 * SCALE, b"".join(np.uint16(len(packet)).tobytes() + packet for packet in packets))


@pytest.mark.parametrize("kind", CHAINS)
def test_each_chain_survives_damaged_packets(need, tmp_path, kind):
    model = CHAINS[kind]()
    model = dataclasses.replace(model, signal=dataclasses.replace(model.signal, sample_rate=1 / 60))  # for the clock
    boots = [models.signal(model, 30 * model.codec.hop, seed) for seed in range(8)]
    packets = [packet for rows in boots for packet in qcs.encode(model, rows, 244, 4 * model.codec.hop)]
    packets += play(native.Encoder(model), model, boots[0])[:200]
    packets += play_extras(native.Encoder(model), model, boots[1])[:200]
    sources = export(model, tmp_path, sides=["decoder"])
    program = build(need("gcc"), tmp_path / "fuzz", OPTIMIZE, *SANITIZE, *ASSERTS, *sources, TESTS / "fuzz/decoder.c")
    fuzz(program, 5000 * SCALE, b"".join(np.uint16(len(packet)).tobytes() + packet for packet in packets))


@pytest.mark.parametrize("kind", CHAINS if SCALE > 1 else ["look_back"])
def test_slices_survive_damage(need, tmp_path, kind):
    plain = CHAINS[kind]()
    model, rows = dataclasses.replace(plain, restart_every=4), models.signal(plain, 40 * plain.codec.hop)
    sizes = [(model, 244, 0), (model, 51, 1), (model, 20, 2), (plain, 51, 3)]
    packets = [
        packet
        for one, size, first in sizes
        for packet in reference.encode(one, rows[first:][: len(rows) * size // 244], size, 2 * model.codec.hop)[-250:]
    ]
    sources = export(model, tmp_path, sides=["decoder"])
    flags = OPTIMIZE, "-DSLICES=1", *SANITIZE, *ASSERTS
    program = build(need("gcc"), tmp_path / "fuzz", *flags, *sources, TESTS / "fuzz/decoder.c")
    fuzz(program, 5000 * SCALE, b"".join(np.uint16(len(packet)).tobytes() + packet for packet in packets))


@pytest.mark.parametrize("symbol", [1, 7])
def test_the_mender_survives_damaged_frames(need, tmp_path, symbol):
    model = modelfile.with_repair(models.variable(), Repair(10, symbol, 200, 200))
    packets = [
        packet
        for seed, (size, windows) in enumerate([(51, 2), (244, 8), (20, 4), (51, 400)])
        for packet in qcs.encode(
            model, models.signal(model, 100 * model.codec.hop, seed), size, windows * model.codec.hop
        )
    ][:1000]
    sources = export(model, tmp_path, sides=["decoder"])
    program = build(need("gcc"), tmp_path / "fuzz", "-O1", *SANITIZE, *ASSERTS, *sources, TESTS / "fuzz/repair.c")
    fuzz(program, 3000 * SCALE, b"".join(np.uint16(len(packet)).tobytes() + packet for packet in packets))


def test_c_deframer_survives_noise(need, tmp_path):
    sources = f"-I{generator.FIRMWARE / 'serial'}", TESTS / "fuzz/deframer.c"
    fuzz(build(need("gcc"), tmp_path / "fuzz", OPTIMIZE, *SANITIZE, *sources), 30_000 * SCALE)


def paths_in(node, path=()):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield (*path, key)
        yield from paths_in(node[key], (*path, key))


def mutate(rng, tree):
    """One edit. Most keep the type, since the others fail at once."""
    paths = list(paths_in(tree))
    (*path, key), other = rng.choice(paths), reduce(getitem, rng.choice(paths), tree)
    parent = reduce(getitem, path, tree)
    old = parent[key]
    if rng.random() < 0.05:
        del parent[key]
    elif rng.random() < 0.1 or old is None:
        parent[key] = json.loads(json.dumps(rng.choice([other, other, None, [], {}, *TEXTS[:1], *NUMBERS[:2]])))
    elif isinstance(old, bool):
        parent[key] = not old
    elif isinstance(old, int):
        parent[key] = rng.choice([rng.choice(NUMBERS), old + rng.choice([-2, -1, 1, 2])])
    elif isinstance(old, float):
        parent[key] = rng.choice(FRACTIONS)
    elif isinstance(old, list):
        parent[key] = rng.choice([old[::-1], old[:-1], old[1:], old + old[-1:], old * 2])
    elif key == "data" and isinstance(old, str) and old not in TEXTS and len(old) % 4 == 0:
        data = base64.b64decode(old)
        start, filling = (
            rng.randrange(len(data) + 1) & ~1,
            rng.choice([b"\0\0", b"\xff\x7f", b"\0\x80", rng.randbytes(2)]),
        )
        changed = data[:start] + filling * rng.choice([1, 2, len(data)])
        parent[key] = base64.b64encode((changed + data[len(changed) :])[: len(data)]).decode()
    elif isinstance(old, str):
        parent[key] = rng.choice(["int8", "int16", "int32", "float64"] if key == "type" else TEXTS)


def mutants(rng, data, count):
    """With the checksum made right again, as someone who crafts a model would."""
    prefix, body = data[:5], data[5 + 32 :]
    for _ in range(count):
        tree = json.loads(body)
        tree["signal"]["channels"][0].update(name=rng.choice(TEXTS), unit=rng.choice(TEXTS))
        for _ in range(rng.choice([1, 1, 2, 3])):
            mutate(rng, tree)
        text = bytearray(json.dumps(tree).encode())
        if rng.random() < 0.05:
            text[rng.randrange(len(text))] = rng.randrange(256)
        yield prefix + hashlib.sha256(text).digest() + text


def without_comments(text):
    """Lines are joined first, as in C, where ??/ may stand for the backslash."""
    return re.sub(r"/\*.*?\*/|//[^\n]*", "", re.sub(r"(\\|\?\?/)\n", "", text), flags=re.DOTALL)


def assert_harmless(compiler, model, folder):
    rows, sources = models.signal(model, 210), export(model, folder)
    program = build(compiler, folder / "transcript", *SANITIZE, *sources, FROZEN / "transcript.c")
    assert run(program, given=as_lines(rows).encode()) == transcript(model, rows)


def test_the_most_extreme_model_that_loads_is_harmless(need, tmp_path):
    codec, zeros = RECIPES["variable"]().codec, np.zeros(2, np.int32)
    step, sharpest = (32767 * (np.arange(257) == 256)).astype(np.int16), np.full(256, 32767, np.int16)
    entropy = replace(codec.coder, shift=1, sigmoid=step, sharpness=sharpest)
    guard = Guard(zeros, zeros + (2**31 - 1), refill=2**30, capacity=2**30, step=zeros.astype(np.int16))
    assert_harmless(need("gcc"), models.finish(replace(codec, coder=entropy, guard=guard)), tmp_path)


@pytest.mark.parametrize("kind", [*RECIPES, *CHAINS])
def test_a_crafted_model_is_refused_or_harmless(need, tmp_path, kind):
    stored = frozen(kind)[0] if kind in RECIPES else modelfile.dumps(CHAINS[kind]())  # so both versions of the file
    rng, outcomes, accepted = random.Random(SEED), Counter(), []
    for data in mutants(rng, stored, 90 * SCALE):
        try:
            model = modelfile.loads(data)
        except InputError as error:
            assert len(str(error).splitlines()) <= 2 and len(str(error)) < 300
            outcomes["refused"] += 1
            continue
        texts = generator.sources(model)
        assert not any(CANARY in without_comments(text) for text in texts.values() if CANARY in text)
        outcomes["with text"] += any(CANARY in text for text in texts.values())
        accepted.append(model)
    for model in rng.sample(accepted, SCALE):
        assert_harmless(need("gcc"), model, tmp_path)
    print(dict(outcomes, accepted=len(accepted), built=SCALE))
    assert outcomes["refused"] and outcomes["with text"]
