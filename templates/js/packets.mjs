// Packets from lines of hex, and from serial frames. Deframer is the twin of the one in qcs_embed/framing.py.
const SLIP_END = 0xc0;
const SLIP_ESC = 0xdb;
const SLIP_ESCAPED = { 0xdc: SLIP_END, 0xdd: SLIP_ESC };
const KIND_PACKET = 1;
const FRAME_OVERHEAD = 5; // the kind and the checksum
const LONGEST_FRAME = 4096 + FRAME_OVERHEAD;

const STAMP = /^(?:\[[^\]]*\]|[\d:.]+ -?>)\s*/;
const CHECKED_HEX = /^((?:[0-9a-f]{2})+) ([0-9a-f]{8})$/i;
const ANY_HEX = /^[0-9a-f]{2}([ :-]?)(?:[0-9a-f]{2}\1)*[0-9a-f]{2}$/i;

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? 0xedb88320 ^ (crc >>> 1) : crc >>> 1;
  return crc;
});

function crc32(bytes) {
  return ~bytes.reduce((crc, byte) => CRC_TABLE[(crc ^ byte) & 255] ^ (crc >>> 8), ~0) >>> 0;
}

function fromHex(text) {
  return Uint8Array.from(text.match(/[0-9a-f]{2}/gi), (digits) => parseInt(digits, 16));
}

export function hasChecksum(line) {
  return CHECKED_HEX.test(line.trim().replace(STAMP, ""));
}

export function parseLine(line) {
  const text = line.trim().replace(STAMP, "");
  const checked = CHECKED_HEX.exec(text);
  if (!checked) return ANY_HEX.test(text) ? fromHex(text) : null;
  const packet = fromHex(checked[1]);
  return crc32(packet) === parseInt(checked[2], 16) ? packet : null;
}

export class Deframer {
  intact = 0;
  damaged = 0;
  #frame = new Uint8Array(LONGEST_FRAME);
  #length = 0;
  #escaped = false;
  #spoiled = false;

  feed(bytes) {
    const packets = [];
    for (const byte of bytes) {
      if (byte === SLIP_END) this.#close(packets);
      else if (this.#escaped) this.#add(SLIP_ESCAPED[byte]);
      else if (byte === SLIP_ESC) this.#escaped = true;
      // Erased flash reads as FF or 00, and no frame starts with either.
      else if (this.#length || (byte !== 0xff && byte !== 0)) this.#add(byte);
    }
    return packets;
  }

  #add(byte) {
    this.#escaped = false;
    if (byte === undefined || this.#length === LONGEST_FRAME) this.#spoiled = true;
    else this.#frame[this.#length++] = byte;
  }

  #close(packets) {
    const spoiled = this.#spoiled || this.#escaped;
    const end = this.#length - 4;
    const whole = !spoiled && this.#length >= FRAME_OVERHEAD;
    if (whole && crc32(this.#frame.subarray(0, end)) === new DataView(this.#frame.buffer).getUint32(end, true)) {
      this.intact++;
      if (this.#frame[0] === KIND_PACKET) packets.push(this.#frame.slice(1, end));
    } else if (spoiled || this.#length) {
      this.damaged++;
    }
    this.#length = 0;
    this.#escaped = this.#spoiled = false;
  }
}
