"""The integer model: all that the encoder and the decoder need. docs/formats.md gives each field's meaning."""

from dataclasses import dataclass, field

import msgspec
import numpy as np

from qcs_embed.codec.arithmetic import Layer
from qcs_embed.limits import DEFAULT_PACKET

KERNEL_OVERREAD = 8  # cells that a kernel may read, with zero weights, past a layer's inputs
MIXTURE_PARAMETERS = 5  # two means, two scales, one weight


@dataclass(frozen=True, eq=False)
class Network:
    """Layers over a memory whose first `inputs` cells are given."""

    inputs: int
    layers: tuple[Layer, ...]

    @property
    def result(self) -> slice:
        """Where the output lies. With no layers, it is the input."""
        if not self.layers:
            return slice(0, self.inputs)
        return slice(self.layers[-1].target, self.layers[-1].target + self.layers[-1].outputs)

    @property
    def cells(self) -> int:
        end = max([self.inputs, *(layer.target + layer.outputs for layer in self.layers)])
        return end + end % 2 + KERNEL_OVERREAD

    @property
    def macs(self) -> int:
        return sum(layer.weights.size for layer in self.layers)


@dataclass(frozen=True, eq=False)
class TableQuantizer:
    """The quantizer of `count` neighbouring latents at fixed rate. An index counts the thresholds at or below it."""

    count: int
    thresholds: np.ndarray  # (levels - 1,) int16, sorted
    codebook: np.ndarray  # (levels,) int16

    @property
    def bits(self) -> int:
        return (len(self.codebook) - 1).bit_length()


@dataclass(frozen=True, eq=False)
class Entropy:
    """Variable rate: a uniform quantizer, and the network that predicts each index."""

    shift: int  # the step is 2**shift
    past: int  # frames of context
    trunk: int  # layers that run once a frame; the rest run in equal groups, one before each latent
    layers: tuple[Layer, ...]
    sigmoid: np.ndarray  # (257,) int16, rising from 0 to 32767
    sharpness: np.ndarray  # (256,) int16: 1024 / scale of a logistic, falling


@dataclass(frozen=True, eq=False)
class Pursuit:
    """A search for the few columns of Φ that explain y. It turns Φᵀy into amplitudes, then positions."""

    atoms: int
    gram: np.ndarray  # (N, N) int16: ΦᵀΦ, where 16384 is 1
    neighbours: np.ndarray  # (N, candidates) int16: the columns most like each column
    schedule: np.ndarray  # int32 masks: which of the best atoms so far each round keeps
    tolerance: int  # the unexplained energy at which the search stops


@dataclass(frozen=True, eq=False)
class Guard:
    """The sensor's check of each frame against what the gateway will make of it. Arrays have one entry a channel."""

    bound: np.ndarray  # int32: the largest error of one sample
    gain: np.ndarray  # int32: an error counts as (error * gain / 4096) ** 2
    refill: int  # what each frame may spend
    capacity: int  # what quiet frames may save up
    step: np.ndarray  # int16: a residual is sent in units of 2**step
    projection: tuple[Layer, ...] = ()  # continues DecNet on the sensor, from x back to y
    centre: np.ndarray | None = None  # int16: if given, DecNet is too big for the sensor and this stands in for it


@dataclass(frozen=True, eq=False)
class Codec:
    """EncNet, quantizer and DecNet. One frame of indices stands for `hop` rows."""

    hop: int
    span: int  # hops that EncNet sees, and frames that DecNet sees
    channels_in: int
    channels_out: int
    encoder: Network
    decoder: Network
    guard: Guard
    quantizers: tuple[TableQuantizer, ...] = ()
    entropy: Entropy | None = None
    pursuit: Pursuit | None = None

    @property
    def delay(self) -> int:
        """Frames between a hop going in and coming out."""
        return self.span - 1

    @property
    def frame_in(self) -> int:
        return self.hop * self.channels_in

    @property
    def frame_out(self) -> int:
        return self.hop * self.channels_out

    @property
    def latents(self) -> int:
        return 2 * self.pursuit.atoms if self.pursuit else self.encoder.result.stop - self.encoder.result.start

    @property
    def window_bits(self) -> int:
        """At fixed rate. Never under 8, so that a packet's length gives its number of windows."""
        return max(8, sum(quantizer.count * quantizer.bits for quantizer in self.quantizers))

    @property
    def monitor(self) -> Network | None:
        """The sensor's copy of DecNet."""
        if self.guard.centre is not None:
            return None
        return Network(self.decoder.inputs, self.decoder.layers + self.guard.projection)

    @property
    def prior(self) -> Network | None:
        """Its inputs are activity, past frames, two cold-start marks, and this frame."""
        if self.entropy is None:
            return None
        return Network((self.entropy.past + 2) * self.latents + 2, self.entropy.layers)


@dataclass(frozen=True)
class Channel:
    """A reading is offset + scale * code, where the code is the int16 that the codec handles."""

    name: str
    unit: str
    scale: float
    offset: float
    deviation: float  # over the training data, in the channel's own units
    exact: bool = False  # readings are whole codes, and any other is refused
    bits: int = 16  # of a code: 16 or 32


@dataclass(frozen=True, eq=False)
class FrontEnd:
    """The sensor sees y = Φx + n. One row of y goes in, and one row holding all of x comes out."""

    matrix: np.ndarray  # (M, N) float64
    noise: float
    measurements: tuple[Channel, ...]
    sparsity: int | None = None  # K, for the synthetic source


@dataclass(frozen=True, eq=False)
class Signal:
    channels: tuple[Channel, ...]
    named: bool = False  # whether the names came from the user's file
    sample_rate: float | None = None
    front_end: FrontEnd | None = None

    @property
    def sparsity(self) -> int | None:
        """K, if this is the synthetic source."""
        return self.front_end.sparsity if self.front_end else None

    @property
    def inputs(self) -> tuple[Channel, ...]:
        """The columns of a row that goes into the encoder."""
        return self.front_end.measurements if self.front_end else self.channels

    @property
    def outputs(self) -> tuple[Channel, ...]:
        """The columns of a row that comes out of the decoder."""
        return self.channels * self.rows_per_output

    @property
    def rows_per_output(self) -> int:
        """Rows of the recording in one decoded row: more than one only behind a front end."""
        return self.front_end.matrix.shape[1] // len(self.channels) if self.front_end else 1


@dataclass(frozen=True)
class Quality:
    """What was asked of training, and what it took."""

    asked: str  # as TrainOptions.quality gives it
    description: str  # of the codec, in words
    rms: tuple[float, ...]  # each channel's error on the validation data, in its own units
    snr_db: float | None = None  # how far the error stays under a stretch's level, if it follows that


@dataclass(frozen=True)
class Figures:
    """What training measured on its validation data."""

    recipe: str
    nmse_db: float
    float_nmse_db: float  # before lowering, and with no residuals
    bits_per_sample: float  # of real packets
    baselines: dict[str, list[tuple[float, float]]] = field(default_factory=dict)  # (bits a sample, NMSE) curves
    lowering_loss_db: float = 0.0  # the integer networks against the float ones, both with no residuals
    packet: int = DEFAULT_PACKET  # the size that the rate holds for
    quality: Quality | msgspec.UnsetType = msgspec.UNSET


@dataclass(frozen=True, eq=False)
class Model:
    codec: Codec
    signal: Signal
    tag: int  # in every packet's header
    packet: int  # the packet size that it uses by default
    figures: Figures | None = None

    @property
    def max_errors(self) -> tuple[float, ...] | None:
        """For each channel, in its own units, the largest error of any unflagged sample. None if none is promised."""
        if self.signal.front_end or self.codec.monitor is None:
            return None
        # Half a code more, for readings that lie between two codes.
        pairs = zip(self.codec.guard.bound, self.signal.channels, strict=True)
        return tuple(float((bound + (0 if channel.exact else 0.5)) * channel.scale) for bound, channel in pairs)
