// Keeps a sheet's folds and scroll positions when its HTML is replaced, and tells what is clicked.

const SCROLLING = ".wb-scroll, pre";

function foldsIn(root) {
  const seen = new Map();
  return [...root.querySelectorAll("details")].map((fold) => {
    // A title may hold a count, which changes while the fold stays the same.
    const title = fold.firstElementChild.textContent.replace(/[\d,]+/g, "");
    seen.set(title, (seen.get(title) ?? 0) + 1);
    return [`${seen.get(title)} ${title}`, fold];
  });
}

// The clipboard's newer interface is missing where Jupyter is served without TLS.
function copy(text) {
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true, capture: true });
  return document.execCommand("copy");
}

const habits = new WeakMap();

/** What the user has done to a sheet. From the first call on, that is redone after each change. */
function habitsOf(sheet) {
  if (!habits.has(sheet)) {
    const [opened, scrolled] = [new Map(), new Map()];
    habits.set(sheet, { opened, scrolled });
    const redo = () => {
      for (const [key, fold] of foldsIn(sheet)) fold.open = opened.get(key) ?? fold.open;
      const boxes = sheet.querySelectorAll(SCROLLING);
      for (const [at, position] of scrolled) boxes[at]?.scrollTo(...position);
    };
    new MutationObserver(redo).observe(sheet.querySelector(".widget-html-content"), { childList: true });
  }
  return habits.get(sheet);
}

function onScroll(sheet, box) {
  const at = [...sheet.querySelectorAll(SCROLLING)].indexOf(box);
  habitsOf(sheet).scrolled.set(at, [box.scrollLeft, box.scrollTop]);
}

async function onClick(sheet, target, manager) {
  const [summary, picked, copier] = ["summary", "[data-pick]", "[data-copy]"].map((selector) =>
    target.closest(selector),
  );
  if (summary) {
    const [key, fold] = foldsIn(sheet).find(([, each]) => each === summary.parentElement);
    habitsOf(sheet).opened.set(key, !fold.open);
  }
  if (copier) copier.textContent = copy(copier.dataset.copy) ? "Copied" : "The browser refused";
  const [, id] = sheet.className.match(/wb-model-(\S+)/) ?? [];
  if (picked && id) (await manager.get_model(id)).send({ pick: Number(picked.dataset.pick) });
}

/** Serve the sheets of the element that `view` gives. Returns the function that ends this. */
function tendSheets(manager, view) {
  const listening = new AbortController();
  for (const [type, handle] of Object.entries({ click: onClick, scroll: onScroll })) {
    const listener = ({ target }) => {
      const sheet = target.closest?.(".wb-sheet");
      if (sheet && sheet.closest(".wb-view") === view()) handle(sheet, target, manager);
    };
    document.addEventListener(type, listener, { capture: true, signal: listening.signal });
  }
  return () => listening.abort();
}
