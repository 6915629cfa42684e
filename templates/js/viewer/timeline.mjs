// Puts each packet's rows at their place. A stretch holds the rows of one boot, as pieces in order.
import { Events, Marks, model, Status } from "../model.mjs";

const CHANNELS = model.channels.length;
const RANDOM_BOOT = 2 ** 31;
const INSTANTS = model.rowWidth / CHANNELS; // in a decoded row: more than one only behind a front end

export class Stretch {
  pieces = [];

  constructor(title) {
    this.title = title;
  }

  get start() {
    return this.pieces[0].start;
  }

  get end() {
    return this.pieces.at(-1).end;
  }

  // The index of the first piece that ends after this row.
  find(row) {
    let [low, high] = [0, this.pieces.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.pieces[middle].end > row) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  // Returns false if these rows are there already.
  insert(piece) {
    const index = this.find(piece.start);
    if (this.pieces[index]?.start < piece.end) return false;
    this.pieces.splice(index, 0, piece);
    return true;
  }

  // The rows between pieces, as runs that were lost or never sampled.
  *holes() {
    for (let n = 1; n < this.pieces.length; n++) {
      const [before, { start, skipped }] = [this.pieces[n - 1].end, this.pieces[n]];
      const resumed = Math.max(before, start - skipped);
      if (before < resumed) yield { start: before, end: resumed, mark: Marks.LOST };
      if (resumed < start) yield { start: resumed, end: start, mark: Marks.SKIPPED };
    }
  }
}

function pieceOf({ samples, marks, rows, skippedRows }, start) {
  const low = Array.from(samples.subarray(0, CHANNELS));
  const high = low.slice();
  samples.forEach((sample, n) => {
    low[n % CHANNELS] = Math.min(low[n % CHANNELS], sample);
    high[n % CHANNELS] = Math.max(high[n % CHANNELS], sample);
  });
  const runs = [];
  marks.forEach((mark, row) => {
    const end = start + (row + 1) * INSTANTS;
    if (mark && mark === marks[row - 1]) runs.at(-1).end = end;
    else if (mark) runs.push({ start: end - INSTANTS, end, mark });
  });
  return { start, end: start + rows * INSTANTS, skipped: skippedRows * INSTANTS, samples, low, high, runs };
}

export class Timeline {
  stretches = new Map(); // by title
  newest = null;
  counts = { packets: 0, duplicates: 0, damaged: 0, foreign: 0 };
  samples = 0;

  add(decoded) {
    this.counts.packets++;
    if (decoded.status === Status.MODEL) this.counts.foreign++;
    else if (decoded.status !== Status.OK) this.counts.damaged++;
    else if (decoded.events & Events.DUPLICATE) this.counts.duplicates++;
    if (!decoded.rows) return;
    const { stretch, start } = this.#place(decoded);
    if (stretch.insert(pieceOf(decoded, start))) this.samples += decoded.samples.length;
    else this.counts.duplicates++;
  }

  #place({ boot, firstRow, events, lostRows }) {
    let title = boot >= RANDOM_BOOT ? `Boot named ${(boot - RANDOM_BOOT).toString(16)}` : `Boot ${boot}`;
    if (boot === null) title = events & Events.JUMP ? "Rows of unknown place" : "Format 1";
    if (!this.stretches.has(title)) this.stretches.set(title, new Stretch(title));
    const stretch = this.stretches.get(title);
    if (!(events & Events.JUMP) || !this.newest) this.newest = stretch;
    if (boot !== null) return { stretch, start: firstRow * INSTANTS };
    return { stretch, start: (stretch.pieces.at(-1)?.end ?? 0) + lostRows * INSTANTS };
  }

  // Drops the oldest rows, so that a page which is left open does not grow without end.
  keep(most) {
    for (const stretch of this.stretches.values()) {
      while (this.samples > most && stretch.pieces.length > (stretch === this.newest ? 1 : 0)) {
        this.samples -= stretch.pieces.shift().samples.length;
      }
      if (!stretch.pieces.length) this.stretches.delete(stretch.title);
    }
  }

  // How many rows there are, and how many have each mark.
  tally() {
    const marked = Object.fromEntries(Object.keys(Marks).map((name) => [name, 0]));
    let rows = 0;
    for (const stretch of this.stretches.values()) {
      for (const piece of stretch.pieces) rows += piece.end - piece.start;
      for (const run of [...stretch.holes(), ...stretch.pieces.flatMap((piece) => piece.runs)]) {
        for (const name in marked) if (run.mark & Marks[name]) marked[name] += run.end - run.start;
      }
    }
    return { rows, marked };
  }
}
