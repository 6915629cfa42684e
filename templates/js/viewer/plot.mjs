// Draws a stretch: a lane for each channel, over a band for each gap and each run of marked rows.
import { Marks, model } from "../model.mjs";

export const MARGIN = { left: 72, right: 16, bottom: 26 };
const LANE = { tallest: 320, lowest: 70, together: 560, title: 22, foot: 8 }; // heights in CSS pixels
const TICK_SPACING = 110;
const THINNEST_BAND = 2;

// One channel's line, as unbroken runs of points. Each point has the least and the largest sample of about a pixel.
function trace(pieces, channel, { start, end }, rowsPerPixel) {
  const step = Math.max(1, Math.floor(rowsPerPixel));
  const width = model.channels.length;
  const lines = [];
  pieces.forEach((piece, n) => {
    if (pieces[n - 1]?.end !== piece.start) lines.push([]);
    const line = lines.at(-1);
    const add = (row, low, high) => {
      const last = line.at(-1);
      if (!last || row - last.row >= step) return line.push({ row, low, high });
      last.low = Math.min(last.low, low);
      last.high = Math.max(last.high, high);
    };
    if (piece.end - piece.start <= step) return add(piece.start, piece.low[channel], piece.high[channel]);
    for (let row = Math.max(piece.start, Math.floor(start)); row < Math.min(piece.end, end + 1); row++) {
      const sample = piece.samples[(row - piece.start) * width + channel];
      add(row, sample, sample);
    }
  });
  return lines;
}

function drawLane(pen, lines, { name, unit, offset, scale }, xOf, top, height) {
  const points = lines.flat();
  const low = points.reduce((least, point) => Math.min(least, point.low), Infinity);
  const high = points.reduce((most, point) => Math.max(most, point.high), -Infinity);
  const room = height - LANE.title - LANE.foot;
  const yOf = (sample) => top + LANE.title + room * (high > low ? (high - sample) / (high - low) : 0.5);
  pen.textAlign = "left";
  pen.fillText(unit ? `${name} (${unit})` : name, MARGIN.left + 4, top + 12);
  pen.textAlign = "right";
  for (const sample of points.length ? [low, high] : []) {
    pen.fillText(Number((offset + scale * sample).toPrecision(6)), MARGIN.left - 6, yOf(sample));
  }
  pen.beginPath();
  for (const line of lines.filter((line) => line.length)) {
    pen.moveTo(xOf(line[0].row) - 1, yOf(line[0].low)); // so that a run thinner than a pixel still shows
    for (const point of line) {
      pen.lineTo(xOf(point.row), yOf(point.low));
      pen.lineTo(xOf(point.row), yOf(point.high));
    }
  }
  pen.stroke();
}

function drawAxis(pen, { start, end }, xOf, y, width) {
  const perUnit = model.sampleRate ?? 1;
  const rough = (((end - start) / perUnit) * TICK_SPACING) / width;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  const first = Math.ceil(start / perUnit / step);
  pen.textAlign = "center";
  for (let n = 0; n <= width / TICK_SPACING && (first + n) * step * perUnit <= end; n++) {
    const value = (first + n) * step;
    pen.fillRect(xOf(value * perUnit), y, 1, 4);
    pen.fillText(value.toLocaleString("en", { maximumFractionDigits: 9 }), xOf(value * perUnit), y + 15);
  }
  pen.textAlign = "left";
  pen.fillText(model.sampleRate ? "seconds" : "row", 0, y + 15);
}

export function draw(canvas, stretch, view) {
  const style = getComputedStyle(canvas);
  const lane = Math.max(LANE.lowest, Math.min(LANE.tallest, Math.floor(LANE.together / model.channels.length)));
  const bottom = lane * model.channels.length;
  canvas.style.height = `${bottom + MARGIN.bottom}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const width = canvas.clientWidth - MARGIN.left - MARGIN.right;
  const rowsPerPixel = (view.end - view.start) / width;
  const xOf = (row) => MARGIN.left + Math.max(0, Math.min(width, (row - view.start) / rowsPerPixel));
  const pieces = stretch.pieces.slice(stretch.find(view.start), stretch.find(view.end) + 1);
  const isInView = ({ start, end }) => start < view.end && end > view.start;

  // Gaps come last, so that a thin one is not hidden by the marks beside it.
  for (const run of [...pieces.flatMap((piece) => piece.runs), ...stretch.holes()].filter(isInView)) {
    const name = Object.keys(Marks).find((name) => run.mark & Marks[name]);
    pen.fillStyle = style.getPropertyValue(`--${name.toLowerCase()}`);
    pen.fillRect(xOf(run.start), 0, Math.max(THINNEST_BAND, xOf(run.end) - xOf(run.start)), bottom);
  }
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle", lineJoin: "bevel" });
  pen.strokeStyle = style.getPropertyValue("--signal");
  model.channels.forEach((channel, n) => {
    pen.fillStyle = style.getPropertyValue("--rule");
    pen.fillRect(MARGIN.left, (n + 1) * lane, width, 1);
    pen.fillStyle = style.color;
    drawLane(pen, trace(pieces.filter(isInView), n, view, rowsPerPixel), channel, xOf, n * lane, lane);
  });
  drawAxis(pen, view, xOf, bottom, width);
}
