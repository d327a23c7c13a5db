// The live view's one front end. It draws the state that Python sends, and sends back what the
// user does. It knows nothing of any model, and users' text only ever becomes text nodes.

const SVG = "http://www.w3.org/2000/svg";
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const [INK, GREY, PALE, LIT] = ["#1c2128", "#57606a", "#d8dee4", "#e67300"];
const FONT = 'system-ui, sans-serif, "Stimulus Glyphs"';
const WIDTH = 400; // of a panel's drawing, in its own units
const NAMES = ["A", "B"];

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}
const h = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const s = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(SVG, tag), attributes, children);
const label = (x, y, text, more = {}) =>
  s("text", { x, y, "text-anchor": "middle", "font-size": 12, fill: GREY, ...more }, text);
const setText = (node, text) => node.textContent === text || (node.textContent = text);
const cut = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);
const number = (value) => (value == null ? "?" : String(+value.toPrecision(3)));
const count = (value) => value.toLocaleString("en");

// Each of these gives the height of a panel's drawing, and its SVG elements.

function pictures({ tiles, large }) {
  const [rows, cols] = tiles[0].shape;
  const across = Math.min(tiles.length, tiles.length > 4 ? 3 : 2);
  const room = (WIDTH - 12 * across) / across;
  const scale = Math.min(room / cols, (large ? 400 : 230) / rows);
  const [width, height] = [Math.max(cols * scale, 24), Math.max(rows * scale, 24)];
  const pitch = height + (tiles[0].label ? 26 : 4);
  const parts = tiles.map((tile, at) => {
    const x = (WIDTH / across) * ((at % across) + 0.5) - width / 2;
    const y = 2 + pitch * Math.floor(at / across);
    const style = "image-rendering: optimizeSpeed; image-rendering: pixelated";
    return [
      s("image", { x, y, width, height, href: tile.png, preserveAspectRatio: "none", style }),
      !large && s("rect", { x, y, width, height, fill: "none", stroke: PALE }),
      label(x + width / 2, y + height + 16, tile.label, { "font-size": 13 }),
    ];
  });
  return [pitch * Math.ceil(tiles.length / across) + 2, parts];
}

function bars({ bars, lit }) {
  const values = bars.map(([, value]) => value ?? 0);
  const [low, high] = [Math.min(0, ...values), Math.max(1, ...values)];
  const x = (value) => 110 + (235 * (value - low)) / (high - low);
  const pitch = bars.length > 8 ? 17 : 30;
  const parts = bars.map(([name, value], at) => {
    const [y, height, middle] = [pitch * at + 2, pitch * 0.75, pitch * (at + 0.375) + 6];
    const [left, width] = [x(Math.min(0, values[at])), Math.abs(x(values[at]) - x(0))];
    return [
      label(102, middle, cut(name, 14), { "text-anchor": "end", fill: INK, "font-size": 13 }),
      s("rect", { x: 110, y, width: 235, height, fill: "#f3f5f7" }),
      s("rect", { x: left, y, width, height, fill: name === lit ? LIT : COLOURS[0] }),
      label(352, middle, value?.toFixed(2) ?? "?", { "text-anchor": "start" }),
    ];
  });
  return [pitch * bars.length + 4, parts];
}

function ticks(low, high) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 4));
  const gap = power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= 5);
  const first = Math.ceil(low / gap);
  return Array.from({ length: Math.floor(high / gap) - first + 1 }, (_, at) => (first + at) * gap);
}

function plot({ lines, bands, x: xName, y: yName }) {
  const [left, right, top, bottom] = [50, WIDTH - 12, 26, 180];
  const values = lines.flatMap((line) => line.y).filter((value) => value != null);
  let [low, high] = bands ? [0, 1] : [Math.min(...values), Math.max(...values)];
  if (!(high > low)) [low, high] = [(values[0] ?? 0) - 1, (values[0] ?? 0) + 1];
  const end = (bands ? bands.length : lines[0].x.at(-1)) || 1;
  const x = (value) => left + ((right - left) * value) / end;
  const y = (value) => bottom - ((bottom - top) * (value - low)) / (high - low);
  const room = Math.floor((right - left) / end / 6);
  let keyAt = left;
  const parts = [
    bands?.map((name, at) => [
      at % 2 === 1 &&
        s("rect", { x: x(at), y: top, width: x(1) - left, height: bottom - top, fill: "#f3f5f7" }),
      room > 4 && label(x(at + 0.5), bottom + 16, cut(name, room), { "font-size": 11 }),
    ]) ?? ticks(0, end).map((value) => label(x(value), bottom + 16, number(value))),
    ticks(low, high).map((value) => [
      s("line", { x1: left, x2: right, y1: y(value), y2: y(value), stroke: PALE }),
      label(left - 6, y(value) + 4, number(value), { "text-anchor": "end" }),
    ]),
    label((left + right) / 2, bottom + 34, xName),
    label(left - 6, 12, yName ?? "", { "text-anchor": "end" }),
    !lines.length && label((left + right) / 2, 107, "It starts when you play or teach."),
    lines.map((line, at) => {
      // A phase begins where the one before ended, with other stimuli, so the line is broken there.
      const isStart = (i) => !i || line.x[i] === line.x[i - 1];
      const path = line.x.map((value, i) => `${isStart(i) ? "M" : "L"}${x(value).toFixed(1)} ${y(line.y[i]).toFixed(1)}`);
      const stroke = { fill: "none", stroke: COLOURS[at], "stroke-width": bands ? 2 : 1.2 };
      const key = label(keyAt, 12, line.label, { "text-anchor": "start", fill: COLOURS[at] });
      keyAt += 6.6 * line.label.length + 12;
      return [s("path", { d: path.join(""), ...stroke }), key];
    }),
  ];
  return [bottom + 40, parts];
}

function raster({ rows, end }, cell) {
  const [left, right, height] = [10, WIDTH - 12, Math.max(44, 190 / rows.length)];
  const x = (time) => left + ((right - left) * time) / (end || 1);
  const parts = rows.map((row, at) => {
    const top = at * (height + 18) + 16;
    const y = (index) => top + (height * (index + 0.5)) / row.size;
    const tall = Math.min(8, Math.max(1.2, height / row.size));
    const marks = row.x.map((t, i) => `M${x(t).toFixed(1)} ${(y(row.y[i]) - tall / 2).toFixed(1)}v${tall}`);
    const cells = { "data-group": row.group, "data-size": row.size };
    const chosen = { x1: left, x2: right, y1: y(cell[1]), y2: y(cell[1]), stroke: LIT, opacity: 0.5 };
    return [
      label(left, top - 4, row.label, { "text-anchor": "start", fill: INK }),
      s("rect", { x: left, y: top, width: right - left, height, fill: "#f3f5f7", ...cells }),
      row.group === cell[0] && s("line", { ...chosen, "pointer-events": "none" }),
      s("path", { d: marks.join(""), stroke: COLOURS[0], "pointer-events": "none" }),
    ];
  });
  const bottom = rows.length * (height + 18);
  const axis = ticks(0, end || 1).map((time) => label(x(time), bottom + 13, number(time)));
  return [bottom + 34, [parts, axis, label(WIDTH / 2, bottom + 29, "ms")]];
}

const DRAWERS = { pictures, bars, plot, raster };

// Makes a node like a `fresh` one, in place, since a picture that is replaced flickers.
function patch(node, fresh) {
  const [own, others] = [[...node.childNodes], [...fresh.childNodes]];
  for (const { name } of [...node.attributes]) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  if (own.length !== others.length) return node.replaceChildren(...others);
  own.forEach((child, at) => {
    if (child.isEqualNode(others[at])) return;
    if (child.tagName && child.tagName === others[at].tagName) patch(child, others[at]);
    else child.replaceWith(others[at]);
  });
}

function download(name, blob) {
  const link = h("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function saveFigure(drawing, title, format) {
  const figure = drawing.cloneNode(true);
  const height = drawing.viewBox.baseVal.height + 32;
  fill(figure, { viewBox: `0 -28 ${WIDTH} ${height}`, width: WIDTH, height }, []);
  figure.prepend(
    s("rect", { y: -28, width: WIDTH, height, fill: "white" }),
    label(WIDTH / 2, -10, title, { "font-size": 15, "font-weight": 600, fill: INK }),
  );
  const text = new XMLSerializer().serializeToString(figure);
  const name = `${title.toLowerCase().replace(/\W+/g, "-")}.${format}`;
  if (format === "svg") return download(name, new Blob([text], { type: "image/svg+xml" }));
  const image = h("img", { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
  await image.decode();
  const canvas = h("canvas", { width: 4 * WIDTH, height: Math.round(4 * height) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((blob) => download(name, blob));
}

// Brings a parent's children in line with [key, data] pairs. `make` gives a node and the function
// that updates it. Nodes stay, and so does the keyboard's focus.
function keyed(parent, make) {
  let known = new Map();
  return (entries) => {
    const next = new Map(entries.map(([key, data]) => [key, known.get(key) ?? make(key, data)]));
    for (const [key, made] of known) if (!next.has(key)) made.node.remove();
    entries.forEach(([key, data], at) => {
      const made = next.get(key);
      const text = JSON.stringify(data);
      if (parent.children[at] !== made.node) parent.insertBefore(made.node, parent.children[at] ?? null);
      if (made.text !== text) made.update?.(data);
      made.text = text;
    });
    known = next;
  };
}

export function mount(root, post) {
  const self = Math.random().toString(36).slice(2);
  const messages = new Map();
  const complaints = new Map(); // the page's own, beside Python's
  let [state, sent, waiting, answered] = [{}, 0, null, null];

  function send(action, args = {}, control = action) {
    complaints.delete(control);
    waiting = `${self}-${++sent}`;
    post({ action, arguments: args, control, ticket: waiting });
    showStatus();
  }
  function message(control) {
    messages.set(control, h("p", { class: "error", role: "alert" }));
    return messages.get(control);
  }
  function showErrors() {
    const errors = new Map([...Object.entries(state.errors ?? {}), ...complaints]);
    for (const [control, node] of messages) setText(node, errors.get(control) ?? "");
  }
  function complain(control, text) {
    complaints.set(control, text);
    waiting = null;
    showErrors();
    showStatus();
  }
  const button = (text, onclick, more = {}) => h("button", { type: "button", onclick, ...more }, text);
  const field = (text, input) => h("label", { class: "field" }, h("span", {}, text), input);
  const card = (title, ...children) => h("section", { class: "card" }, h("h2", {}, title), children);
  const onEnter = (act) => (event) => event.key === "Enter" && !event.isComposing && act();
  const setValue = (input, value) => input.matches(":focus") || (input.value = value);

  // The retina. A stroke shows at once, and Python's picture takes its place when it is answered.
  const pad = h("canvas", {
    tabindex: 0,
    role: "application",
    "aria-label": "Retina. Arrow keys move, Space inks, Delete erases.",
  });
  const cursor = h("div", { class: "cursor" });
  const padBox = h("div", { class: "pad" }, pad, cursor);
  const eraser = h("input", { type: "checkbox" });
  let [last, at, padPng] = [null, [0, 0], null];

  function paint(cells, ink) {
    const pen = pad.getContext("2d");
    pen.fillStyle = ink ? "black" : "white";
    cells = cells.filter(([row, col]) => row >= 0 && col >= 0);
    for (const [row, col] of cells) pen.fillRect(col, row, 1, 1);
    padPng = null;
    send("draw", { cells, ink }, "stimulus");
  }
  function stroke(event) {
    const box = pad.getBoundingClientRect();
    const row = Math.floor((pad.height * (event.clientY - box.top)) / box.height);
    const col = Math.floor((pad.width * (event.clientX - box.left)) / box.width);
    const [fromRow, fromCol] = last ?? [row, col];
    const steps = Math.max(Math.abs(row - fromRow), Math.abs(col - fromCol));
    if (last && !steps) return;
    const between = (from, to, i) => Math.round(from + ((to - from) * i) / (steps || 1));
    const cells = Array.from({ length: steps + 1 }, (_, i) => [
      between(fromRow, row, i),
      between(fromCol, col, i),
    ]);
    last = [row, col];
    paint(cells, !(eraser.checked || event.shiftKey));
  }
  function onPadKey(event) {
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (move) {
      at = [pad.height, pad.width].map((side, i) => Math.min(side - 1, Math.max(0, at[i] + move[i])));
      cursor.style.translate = `${100 * at[1]}% ${100 * at[0]}%`;
      if (event.shiftKey) paint([at], !eraser.checked);
    } else if ([" ", "Enter"].includes(event.key)) paint([at], !eraser.checked);
    else if (["Delete", "Backspace"].includes(event.key)) paint([at], false);
    else return;
    event.preventDefault();
  }
  fill(pad, {
    onpointerdown: (event) => {
      if (event.button) return;
      pad.setPointerCapture(event.pointerId);
      last = null;
      stroke(event);
    },
    onpointermove: (event) => last && stroke(event),
    onlostpointercapture: () => (last = null),
    onkeydown: onPadKey,
  }, []);
  async function showPad({ png, shape: [rows, cols] }) {
    if (waiting || png === padPng) return;
    const image = h("img", { src: (padPng = png) });
    await image.decode();
    if (png !== padPng) return;
    fill(pad, { width: cols, height: rows }, []).getContext("2d").drawImage(image, 0, 0);
    padBox.style.cssText = `--rows: ${rows}; --cols: ${cols}`;
  }

  function upload(file) {
    if (!file) return;
    if (file.size > state.most_uploaded) {
      return complain("stimulus", `${file.name} is over ${state.most_uploaded / 1e6} MB. Save a smaller copy.`);
    }
    const reader = new FileReader();
    reader.onload = () => send("upload", { name: cut(file.name, 80), data: reader.result.split(",")[1] ?? "" }, "stimulus");
    reader.onerror = () => complain("stimulus", `${file.name} cannot be read. Drop one image file.`);
    reader.readAsDataURL(file);
  }
  const file = h("input", { type: "file", accept: "image/*", hidden: true });
  file.onchange = () => {
    upload(file.files[0]);
    file.value = "";
  };
  const characters = h("input", { placeholder: "Type characters", "aria-label": "Characters", maxlength: 64 });
  characters.oninput = () => characters.value && send("write", { characters: characters.value }, "stimulus");

  const category = h("input", { list: `${self}-categories`, placeholder: "optional", maxlength: 64 });
  const categories = h("datalist", { id: `${self}-categories` });
  const showCategories = keyed(categories, (name) => ({ node: h("option", { value: name }) }));
  const times = h("input", { value: 10, inputmode: "numeric", class: "short" });
  const teach = () => send("teach", { category: category.value, times: times.value });
  category.onkeydown = times.onkeydown = onEnter(teach);

  const tray = h("div", { class: "tray", role: "group", "aria-label": "Stimuli" });
  const showTray = keyed(tray, (place) => {
    const image = h("img", { alt: "" });
    const node = button(image, () => {
      category.value = state.tray[place][2] ?? "";
      send("pick", { number: place }, "stimulus");
    });
    const update = ([name, png, , isShown]) => {
      image.src = png;
      fill(node, { title: name, "aria-label": name, "aria-pressed": String(isShown) }, []);
    };
    return { node, update };
  });

  // Time. Along the slider each step has the same width, and its early trials get more of that.
  const play = button("", () => send(state.playing ? "pause" : "play", {}, "play"), { class: "main play" });
  const step = (forward) => send("step", { forward }, "play");
  const seek = (step, trial) => send("seek", { step, trial }, "play");
  const slider = h("input", { type: "range", min: 0, step: "any", value: 0, "aria-label": "Time" });
  let isSliding = false;
  slider.oninput = () => (isSliding = true);
  slider.onchange = () => {
    const index = Math.floor(slider.value);
    const length = state.steps[index]?.[1] ?? 0;
    isSliding = false;
    seek(index, Math.round(Math.expm1((slider.value - index) * Math.log1p(length))));
  };
  slider.onkeydown = (event) => {
    const direction = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    step(direction > 0);
  };
  const phases = h("div", { class: "phases" });
  const showPhases = keyed(phases, (index) => {
    const node = button("", () => seek(index, 0));
    const update = ([name, length, isCurrent]) => {
      node.textContent = name;
      fill(node, { title: `${name}: ${count(length)} trials`, "aria-current": String(isCurrent) }, []);
    };
    return { node, update };
  });
  const where = h("span", { class: "where" });
  const progress = h("progress", { "aria-label": "Progress" });
  const doing = h("span");
  const status = h("span", { class: "status", role: "status" }, progress, doing,
    button("Stop", () => send("pause", {}, "play")));
  function showStatus() {
    status.classList.toggle("busy", Boolean(waiting || state.busy));
    setText(doing, state.busy ?? "Working");
    if (state.share == null) progress.removeAttribute("value");
    else progress.value = state.share;
  }
  const timeline = h("section", { class: "card timeline", "aria-label": "Phases" },
    h("div", { class: "row" },
      play,
      button("Rewind", () => seek(0, 0), { title: "Back to the start" }),
      button("Back", () => step(false), { title: "One trial back" }),
      button("Step", () => step(true), { title: "One trial on" }),
      button("To the end", () => seek(state.steps.length, 0)),
      where,
    ),
    slider, phases, message("play"),
  );

  // Parameters and lesions.
  const fromTheStart = h("input", { type: "checkbox" });
  function controls(parent, action, more = () => ({})) {
    return keyed(parent, (key, { name, choices, meaning }) => {
      const input = choices.length ? h("select") : h("input", { class: "short" });
      const control = `${action} ${name}`;
      input.onchange = () => send(action, { name, value: input.value, ...more() }, control);
      const words = [h("b", {}, name), meaning && h("small", {}, meaning)];
      input.setAttribute("aria-label", name);
      const update = ({ value }) => {
        if (choices.length) {
          input.replaceChildren(...[...new Set([...choices, value])].map((one) => h("option", {}, one)));
        }
        input.value = value;
      };
      return { node: h("div", { class: "control" }, field(words, input), message(control)), update };
    });
  }
  const listed = (found) =>
    Object.entries(found).map(([name, about]) => [
      name + about.choices,
      // A list that was refused goes back to what holds.
      { name, ...about, refused: about.choices.length && Object.keys(state.errors).length && state.ticket },
    ]);
  const [dynamics, lesions, parameters] = [h("div"), h("div"), h("div", { class: "parameters" })];
  const when = () => ({ from_the_start: fromTheStart.checked });
  const showDynamics = controls(dynamics, "change", when);
  const showLesions = controls(lesions, "lesion");
  const showParameters = controls(parameters, "change", when);
  const search = h("input", { type: "search", placeholder: "Find a parameter", "aria-label": "Find a parameter" });
  search.oninput = () => show(state);

  const target = h("select", {}, ["A", "B", "both"].map((name) => h("option", {}, name)));
  target.onchange = () => send("choose", { branches: [[0], [1], [0, 1]][target.selectedIndex] }, "");
  const targetField = field("Lessons and changes go to", target);
  const fork = button("Fork and compare", () => send("fork", { keep: [0, 0] }, ""));
  const reset = button("Start afresh", () => confirm("Forget all lessons and changes?") && send("reset", {}, ""));

  // The participants.
  function makePanel(title) {
    const about = { role: "img", "aria-label": title, "font-family": FONT };
    const drawing = s("svg", { onclick: onRasterClick });
    const note = h("p", { class: "note" });
    const savers = ["png", "svg"].map((format) =>
      button(format.toUpperCase(), () => saveFigure(drawing, title, format), {
        class: "quiet",
        "aria-label": `Save ${title} as ${format.toUpperCase()}`,
      }));
    const node = h("figure", { class: "card" }, h("figcaption", {}, h("h3", {}, title), savers), note, drawing);
    const update = ({ panel, cell }) => {
      const [height, parts] = DRAWERS[panel.kind](panel, cell);
      patch(drawing, s("svg", { ...about, viewBox: `0 0 ${WIDTH} ${height}` }, parts));
      setText(note, panel.note);
    };
    return { node, update };
  }
  const chooseCell = (group, number) => send("choose_cell", { group, number });
  function onRasterClick({ target, clientY }) {
    const [{ group, size }, box] = [target.dataset, target.getBoundingClientRect()];
    if (group) chooseCell(group, Math.floor((size * (clientY - box.top)) / (box.height + 1)));
  }
  const group = h("select");
  const showGroups = keyed(group, (name) => ({ node: h("option", {}, name) }));
  const cellNumber = h("input", { class: "short", inputmode: "numeric" });
  group.onchange = () => chooseCell(group.value, 0);
  cellNumber.onchange = () => chooseCell(group.value, cellNumber.value);
  const cellChoice = h("div", { class: "row" }, field("Record from", group), field("cell", cellNumber),
    message("choose_cell"));

  const stage = h("div", { class: "stage" });
  const showBranches = keyed(stage, (index) => {
    const [name, tags, fault] = [h("h2"), h("span", { class: "tags" }), h("p", { class: "error" })];
    const close = button("Close", () => send("fork", { keep: [1 - index] }, ""), { class: "quiet" });
    const script = button("Download script", () => send("script", { branch: index }, ""), {
      title: "A protocol that repeats all up to here, and gives the same weights",
    });
    const panels = h("div", { class: "panels" });
    const showPanels = keyed(panels, makePanel);
    const update = ([branch, isForked]) => {
      setText(name, isForked ? `Participant ${NAMES[index]}` : "The participant");
      close.hidden = !isForked;
      patch(tags, h("span", { class: "tags" },
        branch.about.map((text) => h("span", {}, text)),
        branch.changes.map((text) => h("span", { class: "changed" }, text)),
      ));
      setText(fault, branch.fault ? `Something went wrong in ${branch.fault}.` : "");
      showPanels(branch.panels.map((panel) => [
        panel.title,
        { panel, cell: panel.kind === "raster" && branch.cell },
      ]));
    };
    const head = h("header", {}, h("div", { class: "row" }, name, close, script), tags, fault);
    return { node: h("section", { class: "branch", "aria-label": `Participant ${NAMES[index]}` }, head, panels), update };
  });

  const title = h("h1", {}, "perceptlab");
  const body = h("div", { class: "body", hidden: true },
    timeline,
    h("div", { class: "showing" },
      card("Show it something",
        h("p", { class: "note" }, "Draw here, drop an image, or pick a stimulus. It answers at once."),
        padBox,
        h("div", { class: "row" },
          h("label", { class: "check" }, eraser, "Erase"),
          button("Clear", () => send("clear", {}, "stimulus")),
          button("Open image", () => file.click()), file,
        ),
        characters, message("stimulus"), tray,
        h("div", { class: "row teaching" },
          field("Category", category), categories, field("Times", times),
          button("Teach", teach, { class: "main", title: "Let it learn from this picture" }),
          button("Test", () => send("test", {}, "teach"), { title: "Show it again, without learning" }),
        ),
        message("teach"),
      ),
    ),
    h("div", { class: "changing" },
      card("Change it",
        h("p", { class: "note" }, "A change holds from this moment on, with the weights learned so far."),
        h("div", { class: "row" }, fork, targetField, reset),
        lesions,
        h("h3", {}, "Parameters"),
        search,
        h("label", { class: "check" }, fromTheStart, "Change them from the start"),
        dynamics, parameters,
      ),
    ),
    h("div", { class: "watching" }, cellChoice, stage),
  );
  root.replaceChildren(
    h("div", {
      class: "perceptlab",
      "data-lm-suppress-shortcuts": "true", // or JupyterLab would take the keys
      ondragover: (event) => event.preventDefault(),
      ondrop: (event) => {
        event.preventDefault();
        upload(event.dataTransfer.files[0]);
      },
    }, h("div", { class: "floating" }, status), title, message("gone"), message(""), body),
  );

  function show(next) {
    state = next;
    const isOwn = state.ticket?.startsWith(self) && state.ticket !== answered;
    if (state.ticket === waiting && !state.busy) waiting = null;
    if (state.script && isOwn) {
      answered = state.ticket;
      download("watched.py", new Blob([state.script], { type: "text/x-python" }));
    }
    showStatus();
    if (!state.branches) return;

    const [index, trial] = state.place;
    const [name, length] = state.steps[index] ?? [];
    const isForked = state.branches.length > 1;
    body.hidden = false;
    body.classList.toggle("forked", isForked);
    setText(title, state.title);
    timeline.hidden = !state.steps.length;
    setText(play, state.playing ? "Pause" : "Play");
    setText(where, name ? `${name}: ${count(trial)} of ${count(length)} trials` : "All phases are over");
    fill(slider, { max: state.steps.length, "aria-valuetext": where.textContent }, []);
    if (!isSliding) slider.value = index + (trial && Math.log1p(trial) / Math.log1p(length));
    showPhases(state.steps.map((step, at) => [at, [...step, at === index]]));
    showPad(state.stimulus);
    showTray([...state.tray.entries()]);
    showCategories(state.categories.map((name) => [name, name]));

    const { dynamics: kinds, ...others } = state.parameters;
    const words = search.value.toLowerCase();
    const isSought = ([, about]) => `${about.name} ${about.meaning}`.toLowerCase().includes(words);
    const meaning = "the kind of neuron; always from the start";
    showDynamics(listed(kinds ? { dynamics: { ...kinds, meaning } } : {}));
    showParameters(listed(others).filter(isSought));
    showLesions(listed(state.lesion));
    [fork.hidden, targetField.hidden] = [isForked, !isForked];
    target.selectedIndex = state.chosen.length > 1 ? 2 : state.chosen[0];

    const spiking = state.branches.find((branch) => Object.keys(branch.groups).length);
    cellChoice.hidden = !spiking;
    if (spiking) {
      showGroups(Object.entries(spiking.groups));
      group.value = spiking.cell[0];
      setValue(cellNumber, spiking.cell[1]);
    }
    showBranches(state.branches.map((branch, at) => [at, [branch, isForked]]));
    showErrors();
  }
  return { show, complain };
}

export default {
  render({ model, el }) {
    const view = mount(el, (request) => model.send(request));
    const show = () => view.show(JSON.parse(model.get("view")));
    model.on("change:view", show);
    show();
    return () => model.off("change:view", show);
  },
};
