"use strict";
// What the private folder adds to the page. Its tables come escaped, and other text enters as text nodes.

const PAGE = 25; // utterances shown at first
const byId = (id) => document.getElementById(id);
const folded = (text) => text.normalize("NFC").toLowerCase();
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => (share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Sound

let speakers = null;
let sounding = null;

// `follow` is told the time while the clip plays, and null when it stops.
function player(audio, follow) {
  const bytes = Uint8Array.from(atob(audio.mp3), (character) => character.charCodeAt(0));
  const decoded = new OfflineAudioContext(1, 1, 44100).decodeAudioData(bytes.buffer);
  async function play(begin = 0, end = audio.seconds) {
    speakers ??= new AudioContext();
    speakers.resume();
    const buffer = await decoded;
    sounding?.stop();
    const source = (sounding = speakers.createBufferSource());
    const zero = speakers.currentTime - begin;
    source.buffer = buffer;
    source.connect(speakers.destination);
    source.start(0, audio.delay + begin, Math.max(end - begin, 0));
    source.onended = () => sounding === source && (sounding = null);
    const tick = () => {
      follow(sounding === source ? speakers.currentTime - zero : null);
      if (sounding === source) requestAnimationFrame(tick);
    };
    tick();
  }
  return { decoded, play };
}

function waveform(buffer, audio, bars) {
  const first = Math.round(audio.delay * buffer.sampleRate);
  const step = (audio.seconds * buffer.sampleRate) / bars;
  const samples = buffer.getChannelData(0).subarray(first);
  const strokes = Array.from({ length: bars }, (_, bar) => {
    const peak = samples.subarray(bar * step, (bar + 1) * step).reduce((a, b) => Math.max(a, Math.abs(b)), 0.02);
    return `M${bar + 0.5} ${-peak}V${peak}`;
  });
  return svg("path", { d: strokes.join(""), "stroke-width": 0.6 });
}

// Returns the controls, and a function that plays one word. `cells` holds [element, begin, end].
function sound(audio, cells) {
  const bars = 300;
  const margin = 0.06; // seconds, since a CTC model's times cut into a word
  const button = html("button", { class: "play" }, "Play");
  const cursor = svg("line", { y1: -1, y2: 1, visibility: "hidden", "vector-effect": "non-scaling-stroke" });
  const wave = svg("svg", { class: "wave", viewBox: `0 -1 ${bars} 2`, preserveAspectRatio: "none" }, cursor);
  const controls = html("div", { class: "player" }, button, wave, `${audio.seconds.toFixed(1)} s`);
  let playing = false;
  const { decoded, play } = player(audio, (time) => {
    playing = time !== null;
    button.textContent = playing ? "Stop" : "Play";
    const x = (bars * time) / audio.seconds;
    filled(cursor, { x1: x, x2: x, visibility: playing ? "visible" : "hidden" }, []);
    for (const [cell, begin, end] of cells) cell.classList.toggle("sounding", playing && begin <= time && time < end);
  });
  decoded.then(
    (buffer) => wave.prepend(waveform(buffer, audio, bars)),
    () => controls.replaceChildren("This browser cannot decode MP3."),
  );
  button.onclick = () => (playing ? sounding?.stop() : play());
  wave.onclick = (event) => {
    const box = wave.getBoundingClientRect();
    play((audio.seconds * Math.max(event.clientX - box.left, 0)) / box.width);
  };
  return [controls, (begin, end) => play(Math.max(begin - margin, 0), end + margin)];
}

// One utterance

function lattice(nodes, rtl, playWord, font) {
  const [gap, pitch, height] = [30, 42, 34];
  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = `14px ${font}`;
  const widths = [];
  for (const [word, column] of nodes) {
    widths[column] = Math.max(widths[column] ?? 0, word ? Math.max(ruler.measureText(word).width, 24) + 16 : 8);
  }
  const lefts = [1];
  for (const width of widths) lefts.push(lefts.at(-1) + width + gap);
  const width = lefts.at(-1) - gap + 1;
  const lanes = nodes.map((node) => node[2]);
  const [top, bottom] = [lanes.reduce((a, b) => Math.min(a, b)), lanes.reduce((a, b) => Math.max(a, b))];
  const x = (value) => (rtl ? width - value : value);
  const y = (lane) => (lane - top + 0.5) * pitch;
  const links = [];
  const boxes = nodes.map(([word, column, lane, share, begin, end, following]) => {
    const onward = following.filter((other) => lanes[other] === 0).map((other) => nodes[other][1]);
    for (const [, toColumn, toLane, toShare] of following.map((other) => nodes[other])) {
      const [from, to] = [lefts[column] + widths[column], lefts[toColumn]];
      const best = !lane && !toLane && toColumn === Math.min(...onward);
      // A link that passes over words of the best path arches, or it would hide behind them.
      const d = !lane && toColumn > Math.min(...onward)
        ? `M${x(from)} ${y(0)}l${rtl ? -12 : 12} ${-pitch / 2 + 1}H${x(to - gap / 2)}L${x(to)} ${y(toLane)}`
        : `M${x(from)} ${y(lane)}H${x(to - gap)}C${x(to - gap / 2)} ${y(lane)} ${x(to - gap / 2)} ${y(toLane)} ${x(to)} ${y(toLane)}`;
      const weight = Math.sqrt(Math.min(share, toShare));
      links.push(svg("path", { d, class: best ? "best" : "", "stroke-width": 1 + 1.5 * weight, opacity: 0.45 + 0.55 * weight }));
    }
    const middle = x(lefts[column] + widths[column] / 2);
    if (!word) return svg("circle", { cx: middle, cy: y(lane), r: 4 });
    const box = svg(
      "g",
      { class: lane ? "" : "best" },
      svg("rect", { x: middle - widths[column] / 2, y: y(lane) - height / 2, width: widths[column], height, rx: 6 }),
      svg("text", { x: middle, y: y(lane) }, word),
      svg("text", { x: middle, y: y(lane) + 13, class: "share" }, percent(share)),
    );
    if (playWord && begin !== null) {
      box.classList.add("audible");
      box.onclick = () => playWord(begin, end);
    }
    return box;
  });
  const size = { width, height: (bottom - top + 1) * pitch, role: "img", "aria-label": "The lattice" };
  return html("div", { class: "lattice", dir: rtl ? "rtl" : "ltr", tabindex: 0 }, svg("svg", size, links, boxes));
}

function opened(utterance, font) {
  const { words, nodes, arcs, oracle, audio } = utterance.details;
  const timed = [];
  const [controls, playWord] = audio ? sound(audio, timed) : [[], null];
  let place = 0;
  const cells = utterance.pairs.map(([said, heard]) => {
    const [begin, end, confidence, phones] = heard ? words[place++] : [null, null, null, ""];
    const cell = html(
      playWord && begin !== null ? "button" : "div",
      begin === null ? {} : { title: `${begin.toFixed(2)} to ${end.toFixed(2)} s` },
      html(said && said !== heard ? "del" : "span", { dir: "auto" }, said),
      html(heard && said !== heard ? "ins" : "span", { dir: "auto" }, heard),
      html("small", { dir: "auto" }, phones),
      html("small", { dir: "ltr" }, confidence === null ? "" : percent(confidence)),
    );
    if (cell.tagName === "BUTTON") {
      cell.onclick = () => playWord(begin, end);
      timed.push([cell, begin, end]);
    }
    return cell;
  });
  const names = ["Said", "Heard", "Phones", "Confidence"].map((name) => html("small", {}, name));
  const facts = `The whole lattice has ${counted(arcs, "word arc")}, and its closest path has ${counted(oracle, "error")}.`;
  return html(
    "div",
    { class: "opened" },
    controls,
    html("div", { class: "aligned", dir: utterance.rtl ? "rtl" : "ltr" }, html("div", { class: "names" }, names), cells),
    html("p", { class: "facts" }, facts),
    lattice(nodes, utterance.rtl, playWord, font),
  );
}

// In a run of errors, all that was said comes before all that was heard.
function marked(pairs) {
  const words = [];
  const instead = [];
  for (const [said, heard] of pairs) {
    if (said === heard) words.push(...instead.splice(0), ["span", said]);
    else {
      words.push(["del", said]);
      instead.push(["ins", heard]);
    }
  }
  return [...words, ...instead].filter(([, word]) => word).flatMap(([tag, word]) => [html(tag, { dir: "auto" }, word), " "]);
}

function row(utterance) {
  const about = html(
    "span",
    { class: "about" },
    html("bdi", {}, utterance.id),
    html("span", {}, `${counted(utterance.errors, "error")} in ${counted(utterance.length, "word")}`),
    html("bdi", { class: utterance.flagged ? "flagged" : "" }, utterance.remark ?? ""),
  );
  const text = html("span", { class: "text", dir: utterance.rtl ? "rtl" : "ltr" }, marked(utterance.pairs));
  const details = html("details", {}, html("summary", {}, about, text));
  details.ontoggle = () => {
    details.querySelector(".opened")?.remove();
    if (details.open) details.append(opened(utterance, getComputedStyle(text).fontFamily));
    else sounding?.stop();
  };
  return details;
}

// The list

// A folder that another run wrote is not this page's.
const speech = window.speech?.key === document.currentScript.dataset.key ? window.speech : null;
const utterances = (speech?.entries ?? []).map(([each, details]) => ({
  ...each,
  details,
  errors: each.pairs.filter(([said, heard]) => said !== heard).length,
  length: each.pairs.filter(([said]) => said).length,
  searched: folded(` ${each.id} ${each.remark ?? ""} ${each.pairs.flat().join(" ")} `),
}));

const natural = new Intl.Collator("en", { numeric: true }).compare;
const rate = (utterance) => utterance.errors / Math.max(utterance.length, 1);
const ORDERS = {
  most: (a, b) => !!b.flagged - !!a.flagged || b.errors - a.errors,
  rate: (a, b) => rate(b) - rate(a) || b.errors - a.errors,
  fewest: (a, b) => a.errors - b.errors || b.length - a.length,
  id: (a, b) => natural(a.id, b.id),
};
let found = [];

function showMore(number) {
  const shown = byId("list").childElementCount;
  byId("list").append(...found.slice(shown, shown + number).map(row));
  byId("more").hidden = shown + number >= found.length;
}

function search() {
  const terms = folded(byId("search").value).split(/\s+/).map((term) => term.replace(/^"(.+)"$/, " $1 "));
  found = utterances.filter((each) => terms.every((term) => each.searched.includes(term)));
  found.sort(ORDERS[byId("order").value]);
  byId("count").textContent = `${found.length.toLocaleString("en")} of ${counted(utterances.length, "utterance")}`;
  sounding?.stop();
  byId("list").replaceChildren();
  showMore(PAGE);
}

function startList() {
  byId("search").oninput = byId("order").onchange = search;
  byId("more").onclick = () => showMore(4 * PAGE);
  document.addEventListener("click", ({ target }) => {
    if (!target.matches(".find")) return;
    const words = [...target.closest("tr").querySelectorAll(".find")];
    byId("search").value = words.map((word) => `"${word.textContent}"`).join(" ");
    search();
    byId("controls").scrollIntoView();
  });
  search();
}

if (speech) {
  document.title = document.querySelector("h1 bdi").textContent = speech.title;
  document.querySelectorAll(".withheld").forEach((gap, place) => (gap.outerHTML = speech.parts[place]));
  [byId("alone").hidden, byId("together").hidden] = [true, false];
  if (byId("list")) startList();
}
