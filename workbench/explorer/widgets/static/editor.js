// The source beside its listing. editor.py says what each part of the model holds, and drafts.js
// comes before this.

const { Annotation, Compartment, EditorState, RangeSet, StateEffect, StateField } = CodeMirror;
const { Decoration, EditorView, GutterMarker, gutter, keymap, lineNumbers } = CodeMirror;
const { StreamLanguage, classHighlighter, clike, syntaxHighlighting } = CodeMirror;

const MAIN = "";
const BANDS = 6;
const NEAR = 16;
const PATIENCE_MS = 300;
const FIGURES = {
  gain: ["gain", "The share of the time that mending the line would save"],
  instructions: ["instr.", "Machine instructions, on an AMD target. Red where the line spills"],
  live: ["live", "Live vector registers, on an AMD target"],
  executions: ["runs", "Executions, by invocations"],
};

const words = (text) => Object.fromEntries(text.split(/\s+/).map((word) => [word, true]));
const TYPE = new RegExp(
  "^(void|bool|u?int(\\d+_t)?|b?float(\\d+_t)?|double|([biud]|[fiu]\\d+)?(vec[234]|mat[234](x[234])?)" +
    "|(float|half|u?int|bool)[234](x[234])?|half|coop(mat|vec\\w*)|[iu]?(sampler|image|texture)" +
    "([123]D\\w*|Cube\\w*|Buffer)?|(RW)?(Structured|ByteAddress)?Buffer|(RW)?Texture[123]D\\w*)$",
);

const shaderLanguage = StreamLanguage.define(
  clike({
    name: "glsl",
    keywords: words(`break buffer case cbuffer coherent const continue default do else for
      groupshared highp if import in inout layout lowp mediump out precise precision readonly
      register restrict return shared static struct switch uniform volatile while writeonly`),
    types: (word) => TYPE.test(word),
    builtin: (word) => /^(gl_|SV_|subgroup|atomic|barrier$|memoryBarrier)/.test(word),
    atoms: words("true false"),
    blockKeywords: words("do else for if struct switch while"),
    hooks: { "#": (stream) => (stream.match(/\s*\w+/), "meta") },
  }),
);

const machineLanguage = StreamLanguage.define({
  startState: () => ({ named: false }),
  token(stream, state) {
    if (stream.sol()) state.named = false;
    if (stream.sol() && stream.match(/\S+:$/)) return "meta";
    if (stream.match(/(;|\/\/).*/)) return "comment";
    if (stream.match(/%\w+|@!?\w+/)) return "variableName";
    if (stream.match(/(0x[\da-f]+|\d+\.?\d*)\b/i)) return "number";
    if (stream.match(/[\w.]+/)) return state.named ? null : ((state.named = true), "keyword");
    stream.next();
    return null;
  },
});

function element(tag, className, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), { className }, properties);
  made.append(...children);
  return made;
}

/** A set of ranges that follows edits, and the effect that replaces it. */
function ranges(provide) {
  const effect = StateEffect.define();
  const field = StateField.define({
    create: () => RangeSet.empty,
    update: (old, { effects, changes }) =>
      effects.find((each) => each.is(effect))?.value ?? old.map(changes),
    provide,
  });
  return { field, of: (list) => effect.of(RangeSet.of(list, true)) };
}

const decorations = () => ranges((field) => EditorView.decorations.from(field));
const bands = decorations();
const linked = decorations();
const figures = ranges((field) =>
  gutter({ class: "wb-gutter", markers: (view) => view.state.field(field) }),
);
const fromKernel = Annotation.define();

const styled = (doc, line, name) => Decoration.line({ class: name }).range(doc.line(line).from);
const bandOf = (line) => `wb-band wb-band-${line % BANDS}`;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

class Figures extends GutterMarker {
  constructor(mark) {
    super();
    this.mark = mark;
  }

  toDOM() {
    const { mark } = this;
    const cells = Object.entries(FIGURES).map(([name, [, meaning]]) => {
      if (name === "gain") return this.gainCell();
      const isSpilling = name === "instructions" && mark.spills;
      const title = mark[name] ? `${meaning}: ${mark[name].toLocaleString("en")}` : "";
      const text = mark[name] ? compact.format(mark[name]) : "";
      return element("span", `wb-${name} ${isSpilling ? "wb-bad" : ""}`, { title }, text);
    });
    const said = [...mark.errors, ...mark.findings];
    const sign = mark.errors.length ? "✗" : said.length ? "!" : "";
    const flag = element("span", "wb-flag", { title: said.join("\n") }, sign);
    return element("div", "wb-figures", {}, ...cells, flag);
  }

  gainCell() {
    const { gain, faults } = this.mark;
    if (!faults) return element("span", "wb-gain");
    const cell = element("span", "wb-gain wb-bar", { title: faults.join("\n") }, `${Math.round(gain)}%`);
    cell.style.setProperty("--wb-share", `${gain}%`);
    return cell;
  }
}

/** Only what differs is replaced, so that the cursor and the scroll position stay. */
function replaceText(view, text) {
  const old = view.state.doc.toString();
  if (old === text) return;
  const shorter = Math.min(old.length, text.length);
  let from = 0;
  let kept = 0;
  while (from < shorter && old[from] === text[from]) from++;
  while (kept < shorter - from && old.at(-1 - kept) === text.at(-1 - kept)) kept++;
  const changes = { from, to: old.length - kept, insert: text.slice(from, text.length - kept) };
  view.dispatch({ changes, annotations: fromKernel.of(true) });
}

/** CodeMirror's own way would scroll the notebook too. */
function reveal(view, line) {
  const { top, bottom } = view.lineBlockAt(view.state.doc.line(line).from);
  const pane = view.scrollDOM;
  if (top < pane.scrollTop || bottom > pane.scrollTop + pane.clientHeight) {
    pane.scrollTop = top - pane.clientHeight / 3;
  }
}

/** Of some lines in order, the one with the most others close behind it. */
function densest(lines) {
  const near = (at) => lines.slice(at, at + NEAR).filter((each) => each < lines[at] + NEAR).length;
  return lines[lines.reduce((best, _, at) => (near(at) > near(best) ? at : best), 0)];
}

const cursorLine = ({ state }) => state.doc.lineAt(state.selection.main.head).number;

class Panes {
  constructor(typing, root) {
    const { model } = typing;
    this.model = model;
    this.typing = typing;
    this.root = root;
    this.key = MAIN;
    this.parked = new Map();
    this.offer = new DraftOffer(typing, (key) => this.open(key));
    this.locked = new Compartment();
    this.source = new EditorView({ state: this.sourceState() });
    this.listing = new EditorView({ state: this.listingState() });
    this.tabs = element("div", "wb-files");
    this.saver = element("button", "wb-button", { onclick: () => this.save() });
    this.chooser = element("select", "", { ariaLabel: "Listing" });
    this.chooser.onchange = () => {
      model.set("shown", this.chooser.value);
      model.save_changes();
    };
    this.remark = element("span", "wb-note");
    const titles = Object.values(FIGURES).map(([text, title]) => element("span", "", { title }, text));
    const pane = (name, bar, ...rest) =>
      element("div", `wb-pane ${name}`, {}, element("div", "wb-top", {}, ...bar), ...rest);
    const legend = element("div", "wb-figures wb-legend", {}, ...titles);
    root.append(
      pane("wb-source-pane", [legend, this.tabs, this.saver], this.source.dom),
      pane("wb-listing-pane", [this.chooser, this.remark], this.listing.dom),
    );
  }

  sourceState() {
    const save = { key: "Mod-s", run: () => (this.save(), true) };
    const { indentWithTab, defaultKeymap, historyKeymap, searchKeymap } = CodeMirror;
    return EditorState.create({
      doc: this.textOf(this.key),
      extensions: [
        [figures.field, lineNumbers(), bands.field, linked.field],
        [shaderLanguage, syntaxHighlighting(classHighlighter), EditorView.lineWrapping],
        [CodeMirror.history(), CodeMirror.drawSelection(), CodeMirror.bracketMatching()],
        [CodeMirror.indentUnit.of("    "), CodeMirror.indentOnInput()],
        CodeMirror.highlightSelectionMatches(),
        keymap.of([save, indentWithTab, ...defaultKeymap, ...historyKeymap, ...searchKeymap]),
        this.locked.of([]),
        EditorView.contentAttributes.of({ "aria-label": "Source" }),
        EditorView.updateListener.of((update) => this.onUpdate(update)),
      ],
    });
  }

  listingState() {
    const onUpdate = ({ view, selectionSet }) => selectionSet && this.goToSource(cursorLine(view));
    return EditorState.create({
      extensions: [
        [bands.field, linked.field, machineLanguage, syntaxHighlighting(classHighlighter)],
        [EditorState.readOnly.of(true), keymap.of(CodeMirror.searchKeymap)],
        EditorView.contentAttributes.of({ "aria-label": "Assembly" }),
        EditorView.updateListener.of(onUpdate),
      ],
    });
  }

  fileOf(key) {
    return this.typing.fileOf(key);
  }

  textOf(key) {
    return this.typing.textOf(key);
  }

  save() {
    if (!this.model.get("disabled")) this.typing.tell({ save: true });
  }

  onUpdate({ docChanged, selectionSet, transactions, state }) {
    if (docChanged && !transactions.some((each) => each.annotation(fromKernel))) {
      this.typing.type(this.key, state.doc.toString());
    }
    if (selectionSet) this.link(true);
  }

  open(key) {
    if (key === this.key) return;
    this.parked.set(this.key, this.source.state);
    this.key = key;
    this.source.setState(this.parked.get(key) ?? this.sourceState());
    this.drawSource();
    reveal(this.source, cursorLine(this.source));
  }

  drawSource() {
    if (!this.fileOf(this.key) && this.key !== MAIN) return this.open(MAIN);
    replaceText(this.source, this.textOf(this.key));
    const isLocked = this.model.get("disabled");
    const effects = this.locked.reconfigure(EditorState.readOnly.of(isLocked));
    if (isLocked !== this.source.state.readOnly) this.source.dispatch({ effects });
    if (this.typing.awaited === null) this.root.classList.remove("wb-waiting");
    this.offer.draw();
    this.drawTabs();
    this.drawMarks();
  }

  drawTabs() {
    const files = this.model.get("files");
    const isUnsaved = ({ key, saved }) => this.textOf(key) !== saved;
    const tabs = files.map((file) => {
      const hasErrors = this.model.get("marks")[file.key]?.lines.some((each) => each.errors.length);
      const name = `wb-file ${file.key === this.key ? "wb-open" : ""} ${hasErrors ? "wb-bad" : ""}`;
      const properties = { title: file.path ?? "", onclick: () => this.open(file.key) };
      return element("button", name, properties, file.title + (isUnsaved(file) ? " ●" : ""));
    });
    this.tabs.replaceChildren(...tabs);
    const needsName = this.key === MAIN && !files[0]?.path;
    this.saver.textContent = needsName ? "Save as" : "Save";
    this.saver.disabled = this.model.get("disabled") || !(needsName || files.some(isUnsaved));
  }

  /** Marks are placed only on the very text that they were made for. Then they follow edits. */
  drawMarks() {
    const { doc } = this.source.state;
    const marks = this.model.get("marks");
    const own = marks[this.key];
    this.isCurrent = Object.entries(marks).every(([key, { text }]) => text === this.textOf(key));
    this.root.classList.toggle("wb-outdated", !this.isCurrent);
    if (!own || own.text === this.textOf(this.key)) {
      const lines = (own?.lines ?? []).filter(({ line }) => line >= 1 && line <= doc.lines);
      const nameOf = ({ errors, findings, instructions, line }) =>
        errors.length ? "wb-wrong" : findings.length ? "wb-unsound" : instructions && bandOf(line);
      this.root.classList.toggle("wb-diagnosed", lines.some((each) => each.faults));
      const coloured = lines.filter(nameOf).map((each) => styled(doc, each.line, nameOf(each)));
      const markers = lines.map((each) => new Figures(each).range(doc.line(each.line).from));
      this.source.dispatch({ effects: [figures.of(markers), bands.of(coloured)] });
    }
    this.link(false);
  }

  drawListing() {
    const { text = "", places = [], names = [], remark = "" } = this.model.get("listing");
    this.chooser.replaceChildren(...names.map((name) => new Option(name)));
    this.chooser.value = this.model.get("shown");
    Object.assign(this.remark, { textContent: remark, title: remark });
    replaceText(this.listing, text);
    const { doc } = this.listing.state;
    const coloured = places.flatMap((place, at) => (place ? styled(doc, at + 1, bandOf(place[1])) : []));
    this.listing.dispatch({ effects: bands.of(coloured) });
    this.link(false);
  }

  get places() {
    return (this.isCurrent && this.model.get("listing").places) || [];
  }

  /** Light the cursor's line, and the instructions that come from it. */
  link(follows) {
    const line = cursorLine(this.source);
    const { doc } = this.listing.state;
    const isOwn = (place, at) => at < doc.lines && place?.[0] === this.key && place[1] === line;
    const own = this.places.flatMap((place, at) => (isOwn(place, at) ? at + 1 : []));
    const lit = own.length ? [styled(this.source.state.doc, line, "wb-linked")] : [];
    this.source.dispatch({ effects: linked.of(lit) });
    this.listing.dispatch({ effects: linked.of(own.map((at) => styled(doc, at, "wb-linked"))) });
    if (follows && own.length && !this.listing.hasFocus) reveal(this.listing, densest(own));
  }

  goToSource(at) {
    const [key, line] = this.places[at - 1] ?? [];
    if (line === undefined || !this.fileOf(key)) return;
    this.open(key);
    this.source.dispatch({ selection: { anchor: this.source.state.doc.line(line).from } });
    reveal(this.source, line);
  }
}

const typings = new WeakMap();

async function render({ model: script, el }) {
  const model = await script.widget_manager.get_model(script.get("owner"));
  if (!typings.has(model)) typings.set(model, new Typing(model));
  const typing = typings.get(model);
  // Without this attribute, JupyterLab would take the keys for its own commands.
  el.dataset.lmSuppressShortcuts = "true";
  const root = element("div", "wb wb-editor");
  const panes = new Panes(typing, root);
  el.append(panes.offer.dom, root);
  const changes = ["value", "edits", "files", "marks", "disabled"].map((name) => `change:${name}`);
  model.on([...changes, "typing"].join(" "), panes.drawSource, panes);
  model.on("change:listing", panes.drawListing, panes);
  model.on("waiting", () => root.classList.add("wb-waiting"), panes);
  // The heading must not look current while any other control waits for the kernel either.
  const onUse = ({ type, target }) => {
    const isControl = target.matches?.(type === "input" ? "input, select" : ".jupyter-button");
    if (isControl && target.closest(".wb-view") === root.closest(".wb-view")) typing.tell({});
  };
  const listening = new AbortController();
  for (const type of ["input", "click"]) {
    document.addEventListener(type, onUse, { capture: true, signal: listening.signal });
  }
  panes.drawSource();
  panes.drawListing();
  return () => {
    listening.abort();
    model.off(null, null, panes);
    panes.source.destroy();
    panes.listing.destroy();
  };
}

export default { render };
