// The page's controls.
import { createDecoder } from "../decoder.mjs";
import { model } from "../model.mjs";
import { draw, MARGIN } from "./plot.mjs";
import { PacketFinder } from "./sources.mjs";
import { Timeline } from "./timeline.mjs";

const MOST_SAMPLES = 50_000_000; // about 100 MB
const LIVE_SAMPLES = 5_000_000;
const LIVE_ROWS = Math.max(2000, 10 * (model.sampleRate ?? 0));
const FEWEST_ROWS = 16;
const ZOOM_PER_PIXEL = 1.002;
const SERIAL_BUFFER = 1 << 16; // the default of 255 bytes overruns while the page draws

const element = (id) => document.getElementById(id);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

let source = null; // { name, live, reader, finder, timeline }
let chosen = null; // a stretch's title, or null to follow the newest
let zoomed = null; // a view, or null for the whole stretch or its newest rows
let isDrawDue = false;

function shownStretch() {
  return source?.timeline.stretches.get(chosen) ?? source?.timeline.newest;
}

function shownView() {
  const { start, end } = shownStretch();
  return zoomed ?? { start: source.live ? Math.max(start, end - LIVE_ROWS) : start, end };
}

function describe({ name, finder, timeline }) {
  const { packets, duplicates, damaged, foreign } = timeline.counts;
  const { rows, marked } = timeline.tally();
  for (const [mark, count] of Object.entries(marked)) element(mark).textContent = count.toLocaleString("en");
  const parts = [`${name}: ${counted(rows, "row")} from ${counted(packets, "packet")}`];
  if (damaged + finder.damaged) parts.push(`${(damaged + finder.damaged).toLocaleString("en")} damaged`);
  if (duplicates) parts.push(counted(duplicates, "duplicate"));
  if (foreign) parts.push(`${foreign.toLocaleString("en")} of another model`);
  element("summary").textContent = `${parts.join(", ")}.`;
}

function render() {
  isDrawDue = false;
  if (!source) return;
  describe(source);
  const stretch = shownStretch();
  element("signal").hidden = !stretch;
  if (!stretch) return;
  const [select, titles] = [element("stretch"), [...source.timeline.stretches.keys()]];
  if (String(titles) !== String(Array.from(select.options, (option) => option.value))) {
    select.replaceChildren(...titles.map((title) => new Option(title)));
  }
  select.value = stretch.title;
  draw(element("plot"), stretch, shownView());
}

function refresh() {
  if (!isDrawDue) requestAnimationFrame(render);
  isDrawDue = true;
}

// Shows a stream of bytes, until it ends or another takes its place.
async function follow(name, stream, live) {
  source?.reader.cancel().catch(() => {}); // it may have ended already
  const [reader, finder, timeline] = [stream.getReader(), new PacketFinder(), new Timeline()];
  source = { name, live, reader, finder, timeline };
  chosen = zoomed = null;
  element("problem").textContent = "";
  try {
    const decoder = await createDecoder();
    for (let done = false; !done; refresh()) {
      const chunk = await reader.read();
      done = chunk.done;
      for (const packet of done ? finder.finish() : finder.feed(chunk.value)) {
        timeline.add(decoder.decode(packet));
        if (live) timeline.keep(LIVE_SAMPLES);
        else if (timeline.samples > MOST_SAMPLES) throw new Error("Only its start is shown. Use qcs-embed decode.");
      }
    }
  } finally {
    refresh();
    reader.releaseLock();
  }
  if (!timeline.counts.packets && !live) {
    throw new Error("It has no lines of hex and no serial frames. qcs-embed decode reads more forms.");
  }
}

function open(file) {
  if (!file) return;
  follow(file.name, file.stream(), false).catch((error) => {
    element("problem").textContent = `${file.name}: ${error.message}`;
  });
}

async function connect() {
  const port = await navigator.serial.requestPort();
  await port.open({ baudRate: Number(element("baud").value), bufferSize: SERIAL_BUFFER });
  [element("connect").hidden, element("disconnect").hidden] = [true, false];
  try {
    await follow("The serial port", port.readable, true);
  } finally {
    [element("connect").hidden, element("disconnect").hidden] = [false, true];
    await port.close();
  }
}

// Scales the view about the row under `x`, moves it by `pixels`, and keeps it within the stretch.
function move(x, factor, pixels) {
  const [stretch, { start, end }] = [shownStretch(), shownView()];
  const width = element("plot").clientWidth - MARGIN.left - MARGIN.right;
  const share = (x - MARGIN.left) / width;
  const rows = Math.min(stretch.end - stretch.start, Math.max(FEWEST_ROWS, (end - start) * factor));
  const wanted = start + share * (end - start - rows) - (pixels * rows) / width;
  const first = Math.max(stretch.start, Math.min(stretch.end - rows, wanted));
  chosen = stretch.title;
  zoomed = { start: first, end: first + rows };
  refresh();
}

function show(title) {
  [chosen, zoomed] = [title, null];
  refresh();
}

element("file").onchange = ({ target }) => {
  open(target.files[0]);
  target.value = ""; // so that the same file can be opened again, once it has grown
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  open(event.dataTransfer.files[0]);
};
element("connect").disabled = !navigator.serial;
element("no-serial").hidden = Boolean(navigator.serial);
element("connect").onclick = () => connect().catch((error) => (element("problem").textContent = error.message));
element("disconnect").onclick = () => source.reader.cancel();
element("stretch").onchange = ({ target }) => show(target.value);
element("reset").onclick = () => show(source.live ? null : chosen);
element("plot").onwheel = (event) => {
  event.preventDefault();
  move(event.offsetX, ZOOM_PER_PIXEL ** event.deltaY, -event.deltaX);
};
element("plot").onpointermove = (event) => event.buttons && move(event.offsetX, 1, event.movementX);
window.onresize = refresh;
