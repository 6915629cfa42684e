// Packets from the bytes of a file or a serial port: serial frames if there are any, or else lines of hex.
import { Deframer, hasChecksum, parseLine } from "../packets.mjs";

const LONGEST_LINE = 1 << 15;
const LIKE_A_PACKET = /[0-9a-f]{16}|(?:[0-9a-f]{2}[ :-]){8}/i;

export class PacketFinder {
  #deframer = new Deframer();
  #text = null;
  #openLine = "";
  #checked = false;
  #damagedLines = 0;

  get damaged() {
    return this.#deframer.intact ? this.#deframer.damaged : this.#damagedLines;
  }

  feed(bytes) {
    const framed = this.#deframer.feed(bytes);
    if (this.#deframer.intact) return framed;
    this.#text ??= new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8");
    const lines = (this.#openLine + this.#text.decode(bytes, { stream: true })).split(/[\r\n]+/);
    this.#openLine = lines.pop().slice(0, LONGEST_LINE);
    return lines.flatMap((line) => this.#packetsIn(line));
  }

  // A file's last line may have no line end.
  finish() {
    return this.#deframer.intact ? [] : this.#packetsIn(this.#openLine);
  }

  // After a line with a checksum, one without counts as cut.
  #packetsIn(line) {
    const packet = line.length < LONGEST_LINE && parseLine(line);
    if (packet && hasChecksum(line)) this.#checked = true;
    if (packet && hasChecksum(line) === this.#checked) return [packet];
    if (LIKE_A_PACKET.test(line)) this.#damagedLines++;
    return [];
  }
}
