// Prints the least CPU seconds that a package takes for a file of packets: in one batch, and one at a time.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [folder, file, rounds] = process.argv.slice(2);
const { createDecoder, parseLine } = await import(pathToFileURL(`${folder}/index.mjs`));
const packets = readFileSync(file, "utf-8").trim().split("\n").map(parseLine);

async function best(run) {
  let least = Infinity;
  for (let round = 0; round < Number(rounds); round++) {
    const decoder = await createDecoder();
    const before = process.cpuUsage();
    run(decoder);
    const { user, system } = process.cpuUsage(before);
    least = Math.min(least, (user + system) / 1e6);
  }
  return least;
}

const batch = await best((decoder) => decoder.decodeMany(packets));
const alone = await best((decoder) => packets.forEach((packet) => decoder.decode(packet)));
console.log(JSON.stringify([batch, alone]));
