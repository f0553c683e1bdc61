// Text that the kernel has not got yet. The browser stores it, so that it outlives kernel and page.

const DRAFT_PREFIX = "shader-workbench draft 1 ";

/** The browser may refuse its storage, and anything may be in it. */
function storedDrafts() {
  try {
    return Object.keys(localStorage).filter((id) => id.startsWith(DRAFT_PREFIX));
  } catch {
    return [];
  }
}

function readDraft(id) {
  try {
    const { notebook, names, updated, files } = JSON.parse(localStorage.getItem(id));
    return { id, notebook, names: [...names], updated, files: [...files] };
  } catch {
    return null;
  }
}

/**
 * What has been typed into one editor, in any of its views in this page. It triggers "typing" on
 * the editor's model whenever they have something new to show.
 *
 * Messages reach a busy kernel whole and in order, where a model's changes would be held back and
 * overtaken. Until the last one is answered, what was typed counts, and not the model.
 */
class Typing {
  constructor(model) {
    this.model = model;
    this.typed = new Map();
    this.awaited = null;
    this.isUnstored = false;
    this.id = DRAFT_PREFIX + Math.random();
    this.earlier = storedDrafts()
      .map(readDraft)
      .filter((draft) => draft && this.isOfThisShader(draft))
      .sort((one, other) => other.updated - one.updated)
      .map(({ id }) => id);
    model.on("change:heard", () => this.onAnswer());
  }

  get notebook() {
    return this.model.widget_manager.context?.path ?? "";
  }

  isOfThisShader({ notebook, names }) {
    const own = this.model.get("draft_names");
    return notebook === this.notebook && names.some((name) => own.includes(name));
  }

  fileOf(key) {
    return this.model.get("files").find((each) => each.key === key);
  }

  kernelText(key) {
    if (key === MAIN) return this.model.get("value");
    return this.model.get("edits")[key] ?? this.fileOf(key)?.saved ?? "";
  }

  textOf(key) {
    return this.typed.get(key) ?? this.kernelText(key);
  }

  type(key, text) {
    this.typed.set(key, text);
    this.store();
    this.tell({ key, text });
    this.model.trigger("typing");
  }

  tell(message) {
    this.awaited = Math.random();
    this.model.send({ id: this.awaited, ...message });
    setTimeout(() => this.awaited !== null && this.model.trigger("waiting"), PATIENCE_MS);
  }

  onAnswer() {
    if (this.model.get("heard") !== this.awaited) return;
    this.awaited = null;
    this.typed.clear();
    this.store();
    this.model.trigger("typing");
  }

  /** Each text is stored with those that it was typed over, to tell later if one here is newer. */
  store() {
    const names = this.model.get("draft_names");
    if (!names.length) return;
    const files = [...this.typed].map(([key, text]) => {
      const { title, saved } = this.fileOf(key) ?? { title: key };
      return { key, title, text, older: [this.kernelText(key), saved] };
    });
    const draft = { notebook: this.notebook, names, updated: Date.now(), files };
    this.isUnstored = false;
    try {
      if (files.length) localStorage.setItem(this.id, JSON.stringify(draft));
      else localStorage.removeItem(this.id);
    } catch {
      this.isUnstored = files.length > 0;
    }
  }

  /** The newest draft that an earlier editor has left. One that the kernel has got is deleted. */
  offer() {
    for (const draft of this.earlier.map(readDraft).filter(Boolean)) {
      const files = draft.files.filter(({ key, text }) => text !== this.kernelText(key));
      if (files.length) return { ...draft, files };
      localStorage.removeItem(draft.id);
    }
    return null;
  }

  discard(draft) {
    localStorage.removeItem(draft.id);
    this.model.trigger("typing");
  }
}

/** A line above the editor that offers an earlier draft. Nothing is restored unasked. */
class DraftOffer {
  constructor(typing, open) {
    this.typing = typing;
    this.open = open;
    this.said = element("span", "");
    this.buttons = [
      element("button", "wb-button", { onclick: () => this.restore() }, "Restore the text"),
      element("button", "wb-button", { onclick: () => typing.discard(this.draft) }, "Delete the text"),
    ];
    this.dom = element("div", "wb wb-prompt wb-draft", { hidden: true }, this.said, ...this.buttons);
  }

  draw() {
    const { typing } = this;
    this.draft = typing.isUnstored ? null : typing.offer();
    this.dom.hidden = !this.draft && !typing.isUnstored;
    for (const button of this.buttons) button.hidden = !this.draft;
    if (this.draft) this.said.textContent = this.describe(this.draft);
    else if (typing.isUnstored) {
      this.said.textContent =
        "The browser refuses to store your text. Copy it before you restart the kernel.";
    }
  }

  describe({ files, updated }) {
    const titles = (some) => some.map(({ title }) => title).join(" and ");
    const when = new Date(updated).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const said = `What you typed in ${titles(files)} on ${when} was waiting for the kernel.`;
    const changed = files.filter(({ key, older }) => !older.includes(this.typing.textOf(key)));
    if (!changed.length) return said;
    return `${said} Restoring it replaces later changes to ${titles(changed)}. Ctrl+Z undoes that.`;
  }

  restore() {
    const { typing, draft } = this;
    for (const { key, text } of draft.files) {
      if (typing.fileOf(key)) this.open(key);
      typing.type(key, text);
    }
    if (!typing.isUnstored) typing.discard(draft);
  }
}
