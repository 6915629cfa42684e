// A small gateway: reads one packet a line, in hex, and prints rows as CSV, each with its mark.
//     node example.mjs < packets.txt > rows.csv
import { once } from "node:events";
import { createInterface } from "node:readline";

import { createDecoder, Events, model, parseLine, Status, toValues } from "./index.mjs";

function complain(message) {
  console.error(message);
  process.exitCode = 1;
}

const decoder = await createDecoder(); // one for each sensor
for await (const line of createInterface({ input: process.stdin, crlfDelay: Infinity })) {
  const packet = parseLine(line);
  if (!packet) {
    if (line.trim()) complain("skipped a line that is not hex, or fails its checksum");
    continue;
  }
  const { status, events, rows, lostRows, samples, marks } = decoder.decode(packet);
  if (status !== Status.OK || events & ~(Events.START | Events.END)) {
    complain(`status ${status}, events ${events}, ${lostRows} rows lost`);
  }
  const values = Array.from(toValues(samples), (value) => Number(value.toPrecision(15))); // as C's %.15g
  let text = "";
  for (let row = 0; row < rows; row++) {
    text += `${values.slice(row * model.rowWidth, (row + 1) * model.rowWidth)},${marks[row]}\n`;
  }
  if (!process.stdout.write(text)) await once(process.stdout, "drain");
}
